// Requests for the partitions of hardware/mixed.conf, made up from a seed.
import { seeded } from "./random";

export function requests(count: number, seed: number, version: number): string[] {
  const { random, pick } = seeded(seed);
  const sometimes = (chance: number, choices: string[]) => (random() < chance ? [pick(choices)] : []);
  const [few, many] = [() => pick([1, 2, 3, 4]), () => pick([1, 2, 3, 5, 7, 8, 12, 24, 31, 48, 96, 100, 192])];
  const partitions = ["cpu", "bynode", "fine", "whole", "threads", "unlike", "unweighted", "gpu", "gputypes", "gputypes", "exclusive0", "exclusive1"];

  return Array.from({ length: count }, () => {
    const partition = pick(partitions);
    const hasGpus = partition.startsWith("gpu");
    const kind = partition === "gputypes" ? pick(["", "a100:", "t4:"]) : "";
    const size = pick([
      "",
      `-n ${hasGpus ? few() : many()}`,
      `-c ${many()}`,
      `-n ${few()} -c ${pick([2, 3, 8, 15])}`,
      `-N ${few()}`,
      `-N ${pick([1, 2])} -n ${pick([2, 3, 9, 16])}`,
      `-N ${pick([1, 2])} --ntasks-per-node=${few()} -c ${few()}`,
      `-n ${pick([4, 8])} --ntasks-per-node=${pick([2, 4])}`,
      `-N 1-${pick([2, 3])}`,
    ]);
    const gpus = [`--gres=gpu:${kind}${pick([1, 2])}`, `--gpus=${kind}${few()}`, `--gpus-per-node=${kind}1`];
    if (size.includes("-n ")) gpus.push(`--gpus-per-task=${kind}1`);
    const memory = ["--mem=500M", "--mem=7G", "--mem=64G", "--mem=0", "--mem-per-cpu=500M", "--mem-per-cpu=3G", "--mem-per-cpu=9G"];
    const options = [
      `-p ${partition}`,
      size,
      ...sometimes(hasGpus ? 1 : 0, gpus),
      ...sometimes(hasGpus && !size.includes("-c ") ? 0.2 : 0, ["--cpus-per-gpu=4"]),
      ...sometimes(0.5, hasGpus ? [...memory, "--mem-per-gpu=40G"] : memory),
      ...sometimes(0.2, ["--exclusive", "--exclusive", "--exclusive=user", ...(version >= 24.05 ? ["--exclusive=topo"] : [])]),
      ...sometimes(/threads|un/.test(partition) ? 0.25 : 0, ["--hint=nomultithread", "--threads-per-core=1", "--ntasks-per-core=1", "-C threaded"]),
      ...sometimes(partition === "cpu" ? 0.3 : 0, ["-L solver", "-L solver:3"]),
    ];
    return options.filter(Boolean).join(" ");
  });
}
