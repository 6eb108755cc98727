// What a plugin gets for `pino`, by `import` or by `require`.
import pino from 'pino';

export const { destination, levels, multistream, stdSerializers, stdTimeFunctions, symbols, transport, version } = pino;
export { pino, pino as default, pino as 'module.exports' };
