/** The same numbers for the same seed. */
export function seeded(seed: number) {
  const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
  return { random, pick: <T>(choices: T[]) => choices[Math.floor(random() * choices.length)] };
}
