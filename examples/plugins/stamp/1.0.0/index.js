import { definePlugin } from 'headgate/plugin';

export default definePlugin(({ version }) => ({
  filter: {
    schema: { type: 'object', additionalProperties: false },
    create: () => ({
      onResponse(response) {
        response.headers.set('x-stamp', version);
      },
    }),
  },
}));
