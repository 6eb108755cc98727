// TypeScript declares WebAssembly only along with the DOM. This is the part that we use.
declare namespace WebAssembly {
  class Module {
    constructor(bytes: Uint8Array);
    static imports(module: Module): { module: string; name: string }[];
  }
  class Instance {
    constructor(module: Module, imports: object);
    readonly exports: unknown;
  }
}
