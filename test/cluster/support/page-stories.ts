// What the page must do wherever Headgate runs.
import { expect, test } from 'vitest';
import { httpRoute, ref } from '../../support/manifests.ts';
import { marks, trafficPolicy } from '../../support/policies.ts';

/**
 * `start(objects)` serves routes and policies on the Gateway `web`. The Service `store` answers `/status/N` with N and all else with
 * 200, and `dead` has one endpoint, which refuses connections. It gives:
 * - `open(viewport)`, as `openPage`
 * - `url(host, path)`, and `send(host, path)`, which makes a request
 * - `apply(route)`, which replaces the route of that name
 * - `totals`, what the header says once two routes fail
 * - `disconnect()`, after which the page gets no answer
 */
export function pageStories(start) {
  const to = (name, backend = 'store') =>
    httpRoute(name, [{ backendRefs: [ref(backend)] }], { hostnames: [`${name}.test`] });
  const short = (names) => names.map((name) => name.split('/')[1]);

  test('routes that are down or answer 5xx come first, with their errors, and search and Explain tell of them', async () => {
    const target = await start([to('about'), to('pay', 'dead'), to('sick')]);
    const { page, texts, names, ask } = await target.open();
    const shown = async () => short(await names());
    await expect.poll(shown).toEqual(['about', 'pay', 'sick']);
    const traffic = [['about.test'], ['pay.test'], ['sick.test', '/status/503'], ['nobody.test']];
    const underTraffic = (read) => async () => {
      await Promise.all(traffic.map((it) => target.send(...it)));
      return read();
    };
    await expect.poll(underTraffic(async () => (await shown()).at(-1))).toBe('about');
    await expect.poll(underTraffic(() => texts('.route.troubled'))).toHaveLength(2);
    expect(await texts('.pill')).toEqual([target.totals]);
    const row = (name) => `.route:has(.name:has-text("${name}"))`;
    await expect
      .poll(underTraffic(() => texts(`${row('pay')} .backend.failing`)))
      .toEqual([expect.stringMatching(/1 of 1 down.*502 EndpointsDown/s)]);
    expect((await texts(`${row('pay')} .errors li`))[0]).toMatch(/^502 connection_refused\s+(just now|\d+ s ago)/);
    expect((await texts(`${row('sick')} .errors li`))[0]).toMatch(/^503 from the backend/);
    await expect
      .poll(underTraffic(() => texts('.unmatched')))
      .toEqual([expect.stringMatching(/^no route \(404\)\s+(?!0\/s)[\d.]+\/s$/)]);

    await ask(target.url('pay.test'));
    await expect.poll(() => texts('.outage')).toEqual([expect.stringMatching(/^The client gets 502: every endpoint/)]);
    await ask(target.url('sick.test'));
    await expect.poll(underTraffic(() => texts('.outage'))).toEqual([expect.stringMatching(/all fail.* got 503/)]);

    await page.getByLabel('Only problems').check();
    await expect.poll(underTraffic(async () => (await shown()).sort())).toEqual(['pay', 'sick']);
    const search = page.getByLabel('Search');
    await search.fill(`${await search.inputValue()} connection_refused`);
    await expect.poll(underTraffic(shown)).toEqual(['pay']);
  });

  test('an explained request is in the address without its secrets, and its answer follows the route', async () => {
    const target = await start([to('shop'), to('blog')]);
    const { page, texts, ask } = await target.open();
    const explained = async (read = texts) => (await read('.steps li')).join();
    const plain = target.url('shop.test', '/cart?page=2&access_token=');
    await ask(`${plain.replace('//', '//ann:hunter1@')}hunter2#hunter3`, 'Authorization: Bearer hunter4');
    await expect.poll(explained).toContain('/shop');
    const shared = page.url();
    expect(shared).not.toContain('hunter');

    await ask(target.url('blog.test'));
    await expect.poll(explained).toContain('/blog');
    await page.goBack();
    await expect.poll(explained).toContain('/shop');
    expect(await page.getByLabel('Headers').inputValue()).toBe('Authorization: Bearer hunter4');

    const other = await target.open();
    const fields = () => Promise.all(['URL', 'Headers'].map((name) => other.page.getByLabel(name).inputValue()));
    await other.page.goto(shared);
    await expect.poll(() => explained(other.texts)).toContain('/shop');
    expect(await fields()).toEqual([plain, 'Authorization:']);

    const body = `<a href="${shared.replaceAll('&', '&amp;')}">the outage</a>`;
    await other.page.route('http://wiki.test/', (route) => route.fulfill({ contentType: 'text/html', body }));
    await other.page.goto('http://wiki.test/');
    await other.page.getByText('the outage').click();
    await expect.poll(() => explained(other.texts)).toContain('/shop');
    expect(await other.texts('.hint')).toEqual([expect.stringContaining('no value for Authorization, access_token.')]);

    await target.apply(to('shop', 'gone'));
    await expect.poll(() => other.texts('#answer .issue')).toEqual([expect.stringMatching(/^500 BackendNotFound/)]);
  });

  test("on a phone, the reader's place, focus, selection and unfolded parts outlast changes, and notices are in view", async () => {
    const listed = Array.from({ length: 12 }, (_, i) => `r${10 + i}`);
    const target = await start([
      ...listed.map((name) => to(name)),
      trafficPolicy('office', 'HTTPRoute/r20', { filters: [marks('office')] }),
    ]);
    const { page, texts, names } = await target.open({ width: 375, height: 667 });
    await expect.poll(async () => short(await names())).toEqual(listed);
    const read = page.locator('.route', { hasText: 'r20.test' });
    await read.locator('summary').press('Enter');
    await read.locator('.scope').evaluate((node) => getSelection().selectAllChildren(node));
    const state = () =>
      read.evaluate((node) => [
        node.querySelector('details').open,
        node.contains(document.activeElement),
        `${getSelection()}`,
      ]);
    const before = await state();
    expect(before).toEqual([true, true, expect.stringContaining('r20.test')]);

    const middle = page.locator('.route', { hasText: 'r15.test' });
    await middle.evaluate((node) => scrollBy(0, node.getBoundingClientRect().top - 120));
    const { y } = await middle.boundingBox();
    await Promise.all(['r11', 'r15', 'r20'].map((name) => target.apply(to(name, 'gone'))));
    await expect.poll(() => texts('.backend .issue:has-text("BackendNotFound")')).toHaveLength(3);
    expect(Math.abs((await middle.boundingBox()).y - y)).toBeLessThan(2);
    const inView = (node) => {
      const { x, y, width, height } = node.getBoundingClientRect();
      return node.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    };
    expect(await page.locator('#reorder').evaluate(inView)).toBe(true);

    await page.evaluate(() => scrollTo(0, 0));
    await expect.poll(async () => short(await names()).slice(0, 3)).toEqual(['r11', 'r15', 'r20']);
    expect(await state()).toEqual(before);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);

    await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
    await target.disconnect();
    expect(await page.getByRole('alert').innerText()).toContain('Headgate does not answer');
    expect([await page.locator('#stale').evaluate(inView), await page.title()]).toEqual([true, 'No answer · Headgate']);
  });
}
