// What a plugin gets for `pino`, by `import` or by `require`.
import { pino as hostPino } from 'pino';

// A variable of its own, or esbuild would make one and call it `export_module.exports`.
const pino = hostPino;

export const { destination, levels, multistream, stdSerializers, stdTimeFunctions, symbols, transport, version } = pino;
export { pino, pino as default, pino as 'module.exports' };
