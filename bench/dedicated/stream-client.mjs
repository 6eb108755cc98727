import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { connect } from 'node:tls';

/** Stands in for a proxy: it holds a stream, and notes what it is sent. Resolves once it has its snapshot. */
export async function followStream({ token, ca, port, serverName }) {
  const socket = connect({ host: '127.0.0.1', port, servername: serverName, ca });
  await once(socket, 'secureConnect');
  const send = (message) => socket.write(`${JSON.stringify(message)}\n`);
  let sections = [];
  let failure;

  await new Promise((resolve, reject) => {
    const fail = (cause) => {
      failure ??= new Error(`a stream ended: ${cause}`);
      reject(failure);
    };
    socket.on('close', () => fail('it was closed'));
    const lines = createInterface({ input: socket }).on('error', (error) => fail(error.message));
    lines.on('line', (line) => {
      const { type, section, number, reason } = JSON.parse(line);
      if (type === 'refused') fail(reason);
      else if (type === 'ping') send({ type });
      else if (type === 'entry') sections.push(section);
      else if (type === 'commit') {
        sections.push(type);
        send({ type: 'ack', number });
        resolve();
      }
    });
    send({ type: 'hello', versions: [1], token });
  });

  return {
    /** The section of each entry since the last `forget`, and `commit` for each commit. A dead stream proves nothing. */
    received() {
      if (failure) throw failure;
      return sections;
    },
    forget() {
      sections = [];
    },
    close: () => socket.destroy(),
  };
}
