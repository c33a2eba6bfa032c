// Last by its name, so that the job has been running during all the other tests.
import { expect, test } from "./support/test";

test("a job that runs past its limit pays more than was held for it", async ({ overrunning }) => {
  await expect.poll(() => overrunning.queue(), { timeout: 220_000 }).toEqual([]);
  const { rows, debit } = await overrunning.settles("TIMEOUT");
  expect(debit).toBeGreaterThan(rows[0].rate * rows[0].limit);
});
