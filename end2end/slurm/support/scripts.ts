// Batch scripts as people write them, right and wrong, made up from a seed.
import { seeded } from "./random";

/** An option's long name, its letter, values that are in order, and values that may not be. */
type Option = [string, string, string[], string[]];

const OPTIONS: Option[] = [
  ["time", "t", ["5", "90", "30:00", "1:02:03", "1-0", "1-2:30", "0-0:0:61", "47:59:59", "1:70:90"], ["2h", "1.5", ":30", "1:", "1::3", "1:2:3:4", "1-2-3", "0", "2-0:0:1", "UNLIMITED", "3-"]],
  ["mem", "", ["4G", "4gb", "512M", "2000", "0", "4096k", "256G"], ["1.5G", "4Gi", "G", "-4G", "4B", "1T", "257G"]],
  ["mem-per-cpu", "", ["1G", "500", "4000M"], ["2.0G", "lots", "300G"]],
  ["nodes", "N", ["1", "2", "4", "1-1"], ["2-1", "1-", "two", "5", "1.0", "1-2:2", "2-4:4", "2,2", "1-4:0", "1:2"]],
  ["ntasks", "n", ["4", "8", "+12", "016"], ["0", "1k", "2.0", "-1", "257"]],
  ["cpus-per-task", "c", ["1", "2", "4"], ["0", "x", "65"]],
  ["partition", "p", ["cpu", "gpu"], ["GPU", "long"]],
  ["gres", "", ["gpu:1", "gpu", "gpu:4", "gpu:0", "none"], ["gpu:5", "gpu=1", "fpga:1", "gpu:h100:1", "gpu:1:"]],
  ["job-name", "J", ["fit", "a#b", "'two words'", '"it\'s"', "caf\u00e9", "a\\#b", "-x"], ["two words", '"open', "a\\ b", '""']],
  ["output", "o", ["%x-%j.out", '"my log"', "/dev/null"], ["a b"]],
  ["array", "a", ["0-3", "1,3,7", "0-9:2%1", "[1-3]", "1000"], ["3-1", "1..3", "a", "0-1001"]],
  ["mail-type", "", ["END", "begin,FAIL", "NONE", "END,nonsense"], ["DONE", "END, FAIL"]],
  ["begin", "b", ["now", "now+2hours", "now+90", "16:00", "4:00pm", "tomorrow", "2040-01-31T16:00"], ["soon", "now+1h", "4pm", "25:00", "01/31/40-16:00", "tomorrow18:00", "2040-1-3"]],
  ["signal", "", ["USR1", "B:SIGUSR2@30", "10@60"], ["SEGV", "USR1@soon", "PIPE", "RB:USR1@", "X:USR1"]],
  ["open-mode", "", ["append", "truncate"], ["x"]],
  ["distribution", "m", ["block", "cyclic:block"], ["even", "fcyclic", "block:", "*:*,Pack"]],
  ["constraint", "C", [], ["skylake"]],
];
const FLAGS = ["--requeue", "--no-requeue", "--parsable", "-k", "--nice", "--nice=5", "--contig", "-Q -k"];
const SLIPS = ["--requeue=yes", "--nice 5", "--walltime=5", "--ntask-per-node=2", "--cpus=2", "--mail=a", "-Z", "nodes=1", "-", "\u2013c 2", "--nodes = 1", "-n=4"];
/** What some releases take and others refuse, and slips in those. */
const BY_RELEASE = ["--requeue=expedite", "--mem-update=20@5", "--mem-update=20", "--comment=a\\ b", "--segment=1", "--segment=x", "--oom-kill-step=1", "--oom-kill-step=2", "--stepmgr", "--spread-segments", "--consolidate-segments", "--container-type=oci", "--extra=a", "--get-user-env=10L", "--mem-bind=sort", "--tres-per-task=mem=2", "--spread", "--cpu-bind=cores"];
const BETWEEN = ["", "   ", "# a remark", "  # indented", "##SBATCH --bogus", "# SBATCH --bogus", " #SBATCH --bogus", "#sbatch --bogus"];

export function generate(count: number, seed: number): string[] {
  const { random, pick } = seeded(seed);
  const setting = ([name, letter, good, doubtful]: Option) => {
    const value = pick(good.length === 0 || random() < 0.12 ? doubtful : good);
    const forms = [`--${name}=${value}`, `--${name}=${value}`, `--${name} ${value}`, `--${name.slice(0, -1)}=${value}`];
    return pick(letter ? [...forms, `-${letter} ${value}`, `-${letter}${value}`] : forms);
  };
  const line = (text: string) => `#SBATCH${pick([" ", " ", "\t", "   "])}${text}${pick(["", "", "", " ", "  # why --not"])}`;

  return Array.from({ length: count }, () => {
    const settings = OPTIONS.filter((it) => random() < (it[2].length > 0 ? 0.2 : 0.02)).map(setting);
    if (random() < 0.3) settings.push(pick(FLAGS));
    if (random() < 0.15) settings.push(pick(BY_RELEASE));
    if (random() < 0.06) settings.push(pick(SLIPS));
    if (settings.length > 1 && random() < 0.2) settings.push(settings.splice(0, 2).join(" "));
    const lines = settings.map(line).flatMap((it) => (random() < 0.15 ? [pick(BETWEEN), it] : [it]));
    if (random() < 0.1) lines.splice(Math.floor(random() * lines.length), 0, "set -e");
    const first = random() < 0.03 ? pick(["", "# job", " #!/bin/sh"]) : pick(["#!/bin/bash", "#!/usr/bin/env bash", "#! /bin/sh"]);
    return [first, ...lines, "true", ""].join(random() < 0.02 ? "\r\n" : "\n");
  });
}
