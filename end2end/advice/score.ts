// Turns the cases into the figures that the manual gives.
import { type AdviceCase, kindOf, type PromiseCase } from "./runs";

/** In minutes. A job that ran into its limit never got to its end. */
const gain = ({ asked, advised }: AdviceCase) => (asked.end ?? Infinity) - (advised.end ?? Infinity);
const kind = ({ advice }: AdviceCase) => kindOf(advice);
const median = (all: number[]) => [...all].sort((one, other) => one - other)[all.length >> 1];

export const endsSooner = (it: AdviceCase) => gain(it) > 0;

export function adviceTable(cases: AdviceCase[]) {
  const row = (own: AdviceCase[]) => ({
    cases: own.length,
    sooner: own.filter(endsSooner).length,
    same: own.filter((it) => gain(it) === 0).length,
    later: own.filter((it) => gain(it) < 0 && it.advised.end !== undefined).length,
    "timed out": own.filter((it) => it.advised.end === undefined).length,
    "median gain": median(own.map(gain)),
    "median promised": Math.round(median(own.map((it) => it.advice.sooner_seconds)) / 60),
  });
  const kinds = [...new Set(cases.map(kind))].sort();
  return { ...Object.fromEntries(kinds.map((name) => [name, row(cases.filter((it) => kind(it) === name))])), All: row(cases) };
}

export function promiseTable(cases: PromiseCase[]) {
  const row = (own: PromiseCase[]) => ({ cases: own.length, started: own.filter((it) => it.hasStarted).length });
  return { "Fills a gap": row(cases.filter((it) => it.fillsGap)), Random: row(cases.filter((it) => !it.fillsGap)), All: row(cases) };
}
