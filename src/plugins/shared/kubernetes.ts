// What a plugin gets for `@kubernetes/client-node`. It is large, and nothing else loads it.
export * from '@kubernetes/client-node';
