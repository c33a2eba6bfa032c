import { output } from "./support/lab";
import { expect, test } from "./support/test";

interface Gap {
  partition: string;
  nodes: number;
  minutes: number;
}

test("a job shaped to a gap starts at once, and those that are told to wait do", async ({ site, project }) => {
  const shape = (nodes: number, minutes: number) => ["--qos=free", "--exclusive", `--nodes=${nodes}`, `--time=${minutes}`];
  const estimate = async (options: string[]) => {
    const text = await output(site.sproject(project.user, "--json", "estimate", `--account=${project.name}`, ...options));
    const { verdict, reasons } = JSON.parse(text) as { verdict: string; reasons: string[] };
    return `${verdict}: ${reasons.join(" ")}`;
  };
  const gaps = async () => (await site.api<{ items: Gap[] }>("/clusters/lab/gaps")).items.filter((it) => it.partition === "cpu");

  await (await project.submit(...shape(2, 30))).reaches("RUNNING");
  const whole = await project.submit(...shape(4, 30));
  await expect.poll(async () => (await gaps()).map((it) => [it.nodes, it.minutes < 30])).toEqual([[2, true]]);
  const [{ nodes, minutes }] = await gaps();
  expect(minutes).toBeGreaterThan(20);

  const [tooWide, tooLong] = [shape(nodes + 1, 5), shape(nodes, 35)];
  // The portal hears of a new account only with the next settings.
  await expect.poll(() => estimate(tooWide)).toMatch(/^must_wait/);
  expect(await estimate(tooLong)).toMatch(/^m(ay|ust)_wait/);
  // The gap loses a minute now and then, which can fall between the two questions.
  let fitting: string[] = [];
  await expect(async () => {
    fitting = shape(nodes, (await gaps())[0].minutes);
    expect(await estimate(fitting)).toMatch(/^at_once/);
  }).toPass({ timeout: 10_000 });

  const waiting = [whole, await project.submit(...tooWide), await project.submit(...tooLong)];
  await (await project.submit(...fitting)).reaches("RUNNING");
  for (const job of waiting) expect(await job.field("State")).toBe("PENDING");

  const slurmsGuess = async () => (await site.list<{ slurm_start: string | null }>("/clusters/lab/estimates", { job: whole.id }))[0].slurm_start;
  await expect.poll(slurmsGuess).not.toBeNull();
});
