// Says hello to the proxy stream, and prints what comes back until the first table or a refusal.
// It runs on the node's network, and reads `{ host, port, servername, ca, hello }` from its input.
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { connect } from 'node:tls';

const { hello, ...options } = await json(process.stdin);
const socket = connect(options);
socket.write(`${JSON.stringify({ type: 'hello', versions: [1], ...hello })}\n`);
for await (const line of createInterface({ input: socket })) {
  console.log(line);
  if (['commit', 'refused'].includes(JSON.parse(line).type)) break;
}
socket.destroy();
