/** Left alone, Bun lets garbage grow to several times what is in use. Only the binary is built to allow this. */
export const collectGarbage = (): void => (globalThis as { gc?(): void }).gc?.();
