import { switchMailOn } from "../support/mail";
import { Portal } from "../support/portal";
import { Postfix } from "../support/postfix";
import { expect, test } from "../support/test";

test("a relay that wants a fully qualified greeting takes the portal's mail", async () => {
  const postfix = await Postfix.start();
  let portal: Portal | undefined;
  try {
    const mail = ["--smtp", `smtp://${postfix.daemon.address}`, "--mail-from", "Purser <purser@example.org>"];
    portal = await Portal.start("serve", "--public-url", "https://hpc.example.org", ...mail);
    await switchMailOn(portal);
    const headers = { authorization: `Bearer ${portal.run(["token", "postmaster"]).trim()}` };
    const body = JSON.stringify({ email: "ada@example.edu" });
    expect((await fetch(`${portal.url}/api/v1/users/ada/invitation`, { method: "POST", headers, body })).status).toBe(200);

    await expect.poll(() => postfix.held()).toHaveLength(1);
    expect(postfix.held()[0]).toMatch(/^Received: from hpc\.example\.org .*^To: ada@example\.edu$/ms);
  } finally {
    await Promise.all([portal?.stop(), postfix.stop()]);
  }
});
