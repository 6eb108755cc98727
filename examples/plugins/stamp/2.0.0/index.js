import { definePlugin } from 'headgate/plugin';

export default definePlugin(({ version }) => ({
  filter: {
    schema: {
      type: 'object',
      additionalProperties: false,
      properties: { header: { type: 'string', pattern: '^x-[a-z0-9-]+$', default: 'x-stamp' } },
    },
    create: ({ header }) => ({
      onResponse(response) {
        response.headers.set(header, version);
      },
    }),
  },
}));
