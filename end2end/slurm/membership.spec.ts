// Where the portal owns the membership, Slurm's accounts follow it.
import { output } from "./support/lab";
import { expect, test } from "./support/test";

test("the agent shows the difference first, and then changes managed accounts only", async ({ site, project }) => {
  const associations = async () => {
    const listing = await site.lab.slurm("sacctmgr", "-nP", "show", "associations", "format=Account,User");
    return listing.split("\n").filter(Boolean).sort();
  };
  const before = await associations();
  await site.configure({ manage_accounts: true });
  for (const name of ["owned", project.name]) await site.api("/projects", { name });
  await site.api("/projects/owned", { managed: true }, "PATCH");
  for (const user of ["lab_ada", "lab_ben"]) await site.api(`/projects/owned/members/${user}`, {}, "PUT");
  // Not managed, so this one must never reach Slurm.
  await site.api(`/projects/${project.name}/members/lab_ben`, {}, "PUT");

  const shown = await output(site.purserSlurm("accounts"));
  expect(shown.split("\n")).toEqual(["create the account owned", "add lab_ada to owned", "add lab_ben to owned"]);
  await output(site.purserSlurm("agent", "--once"));
  expect(await associations()).toEqual(before);

  await site.api("/clusters/lab/accounts", { is_followed: true }, "PUT");
  await expect.poll(associations).toEqual([...before, "owned|", "owned|lab_ada", "owned|lab_ben"].sort());
  const submit = (user: string) => site.lab.as(user, "sbatch", "--test-only", "--account=owned", "--wrap=true");
  await expect.poll(async () => (await submit("lab_ada")).stderr).toContain("No current allocation");

  // Slurm does not let go of a user's default account by itself.
  await site.lab.slurm("sacctmgr", "-i", "modify", "user", "lab_ada", "set", "DefaultAccount=owned");
  await site.api("/projects/owned/members/lab_ada", undefined, "DELETE");
  await expect.poll(associations).toEqual([...before, "owned|", "owned|lab_ben"].sort());

  await site.api("/clusters/lab/accounts", { is_followed: false }, "PUT");
  await site.configure({});
});
