import type { PluginFactory } from 'headgate/plugin';
import { fitsInField, toFieldValue } from '../../../auth/identity.ts';
import { checkHeaderName, faultIf, mapping } from '../../config.ts';

interface Config {
  status: number;
  headers: Record<string, string>;
  body: string;
}

export default (() => ({
  filter: {
    schema: mapping({
      status: { type: 'integer', minimum: 200, maximum: 599, default: 200 },
      headers: {
        type: 'object',
        additionalProperties: { type: 'string', maxLength: 8192 },
        maxProperties: 64,
        default: {},
      },
      body: { type: 'string', maxLength: 256 * 1024, default: '' },
    }),
    check: ({ status, headers, body }) => [
      ...faultIf(body && [204, 205, 304].includes(status), 'body', `a ${status} response has no body; remove it`),
      ...Object.entries(headers).flatMap(([name, value]) => [
        ...checkHeaderName(`headers.${name}`, name),
        ...faultIf(!fitsInField(value), `headers.${name}`, 'must be one line, with no space at either end'),
      ]),
    ],
    create({ status, headers, body }) {
      const fields = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), toFieldValue(value)]);
      if (body) fields.unshift(['content-type', 'text/plain; charset=utf-8']);
      const reply = { status, headers: Object.fromEntries(fields), body: Buffer.from(body) };
      return { onRequest: () => reply };
    },
  },
})) satisfies PluginFactory<Config>;
