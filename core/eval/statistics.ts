// How far a pass rate can be trusted.

export interface Score {
  passed: number;
  trials: number;
}

const Z_95 = 1.959964;

/** Wilson's 95% interval, which stays honest for a few trials and at 0% or 100%. */
export function intervalOf({ passed, trials }: Score): [low: number, high: number] {
  if (!trials) return [0, 1];
  const square = Z_95 ** 2;
  const centre = (passed + square / 2) / (trials + square);
  const margin = Z_95 * Math.sqrt(passed * (trials - passed) / trials + square / 4) / (trials + square);
  return [Math.max(0, centre - margin), Math.min(1, centre + margin)];
}

/** How often a difference this large would come by chance alone: Fisher's exact test, two-sided. */
export function chanceOf(a: Score, b: Score): number {
  const logFactorials = [0];
  for (let n = 1; n <= a.trials + b.trials; n++) logFactorials.push(logFactorials[n - 1] + Math.log(n));
  const logChoose = (n: number, k: number) => logFactorials[n] - logFactorials[k] - logFactorials[n - k];
  const passed = a.passed + b.passed;
  const likelihood = (inA: number) =>
    Math.exp(logChoose(a.trials, inA) + logChoose(b.trials, passed - inA) - logChoose(a.trials + b.trials, passed));
  let chance = 0;
  for (let inA = Math.max(0, passed - b.trials); inA <= Math.min(a.trials, passed); inA++) {
    if (likelihood(inA) <= likelihood(a.passed) * (1 + 1e-9)) chance += likelihood(inA);
  }
  return Math.min(1, chance);
}
