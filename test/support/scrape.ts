/** Prometheus' text format as samples, with sums over those that have some labels. */
export function parseScrape(text: string) {
  const samples = [...text.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, pairs = '', value]) => {
    const labels = [...pairs.matchAll(/(\w+)=("(?:\\.|[^"\\])*")/g)].map(([, key, it]) => [key, JSON.parse(it)]);
    return { name, labels: Object.fromEntries(labels), value: Number(value) };
  });
  const select = (name: string, wanted = {}) =>
    samples.filter(
      (it) => it.name === name && Object.entries(wanted).every(([key, value]) => it.labels[key] === value),
    );
  const sum = (name: string, wanted = {}) => select(name, wanted).reduce((total, { value }) => total + value, 0);
  return { text, samples, select, sum };
}
