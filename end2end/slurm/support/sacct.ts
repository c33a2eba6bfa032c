// What each project should have been charged, from `sacct` and the rules alone.
import type { Lab } from "./lab";

export interface Row {
  job: number;
  /** Without its `by 0`. */
  state: string;
  fullState: string;
  start: number;
  /** NaN while it runs. */
  end: number;
  elapsed: number;
  limit: number;
  /** Slurm's billing, or 0 in the free QOS. */
  rate: number;
  resource: string;
  comment: string;
}

const FIELDS = "JobIDRaw,State,Start,End,ElapsedRaw,TimelimitRaw,AllocTRES,QOS,Partition,AdminComment";

/** The rows of the jobs that started, in order of job and then of time. Commas separate the accounts. */
export async function rowsOf(lab: Lab, accounts: string): Promise<Row[]> {
  const text = await lab.slurm("sacct", "-aDXnP", "--starttime=now-1days", `--accounts=${accounts}`, `--format=${FIELDS}`);
  const rows = text.split("\n").map((line): Row => {
    const [job, state = "", start, end, elapsed, limit, tres = "", qos, partition, comment] = line.split("|");
    return {
      job: Number(job),
      state: state.split(" ")[0],
      fullState: state,
      start: Number(start),
      end: Number(end),
      elapsed: Number(elapsed),
      limit: Number(limit),
      rate: qos === "free" ? 0 : Number(/billing=(\d+)/.exec(tres)?.[1] ?? 0),
      resource: partition === "gpu" ? "gpu" : "cpu",
      comment,
    };
  });
  const order = (row: Row) => row.end || Number.MAX_SAFE_INTEGER;
  return rows.filter((row) => row.start > 0).sort((a, b) => a.job - b.job || order(a) - order(b));
}

/** A job that is held for credit leaves a requeued row. */
export function isDenied(row: Row): boolean {
  return ["CANCELLED", "REQUEUED"].includes(row.state) && /insufficient balance|No current allocation/.test(row.comment);
}

export function totals(rows: Row[]): { held: number; debit: number } {
  const billedSeconds = new Map<string, number>();
  let [held, run] = [0, ""];
  rows.forEach((row, index) => {
    if (row.state === "RUNNING") held += row.rate * row.limit;
    if (!row.end || row.state === "NODE_FAIL" || isDenied(row)) return;
    // In Slurm 22.05 the rows of a resized run overlap, so each counts from the end of the one before.
    const before = rows[index - 1];
    const followsResize = before?.job === row.job && before.state === "RESIZING";
    const seconds = followsResize ? row.end - before.end : row.elapsed;
    if (!followsResize) run = `${row.job} ${row.start}`;
    billedSeconds.set(run, (billedSeconds.get(run) ?? 0) + row.rate * seconds);
  });
  return { held, debit: [...billedSeconds.values()].reduce((sum, it) => sum + Math.ceil(it / 60), 0) };
}
