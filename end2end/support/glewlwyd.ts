// Debian's identity provider. It sends an address, but never `email_verified`.
import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { type APIRequestContext, expect, type Page } from "@playwright/test";
import { Daemon } from "./daemon";
import type { Portal } from "./portal";

const SCHEMA = "/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3";
const SECRET = "secret-of-the-test";

export class Glewlwyd {
  private readonly api: string;

  /** `admin` keeps the session of its administrator. */
  constructor(
    private readonly daemon: Daemon,
    private readonly admin: APIRequestContext,
  ) {
    this.api = `http://${daemon.address}/api`;
  }

  static prepare(): Promise<Daemon> {
    return Daemon.prepare("/usr/bin/glewlwyd");
  }

  async start(): Promise<void> {
    const { daemon, admin } = this;
    execFileSync("sqlite3", ["database"], { cwd: daemon.folder, input: readFileSync(SCHEMA) });
    const modules = { user: "user", client: "client", user_auth_scheme: "scheme", plugin: "plugin" };
    const settings = [
      `port=${daemon.port}`,
      `bind_address="127.0.0.1"`,
      `external_url="http://${daemon.address}"`,
      `api_prefix="api"`,
      `login_url="login.html"`,
      `log_mode="console"`,
      `cookie_secure=0`,
      `hash_algorithm="SHA512"`,
      `database={ type="sqlite3"; path="database"; }`,
      ...Object.entries(modules).map(([kind, folder]) => `${kind}_module_path="/usr/lib/glewlwyd/${folder}"`),
    ];
    await daemon.start("--config-file", daemon.write("glewlwyd.conf", settings.join("\n")));

    const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const parameters = {
      iss: `${this.api}/oidc`,
      "jwt-type": "rsa",
      "jwt-key-size": "256",
      key: privateKey.export({ type: "pkcs1", format: "pem" }),
      cert: publicKey.export({ type: "spki", format: "pem" }),
      "jwks-show": true,
      "access-token-duration": 600,
      "refresh-token-duration": 600,
      "code-duration": 600,
      "auth-type-code-enabled": true,
      "pkce-allowed": true,
      "name-claim": "mandatory",
      "email-claim": "mandatory",
      "allowed-scope": ["openid"],
      "subject-type": "public",
    };
    // The administrator that its schema creates.
    await this.send(admin, "POST", "/auth", { username: "admin", password: "password" });
    await this.send(admin, "POST", "/mod/plugin", { module: "oidc", name: "oidc", display_name: "OIDC", parameters });
  }

  /** It has no claim for the login name unless one is configured, so the full name stands in. */
  get flags(): string[] {
    const flags = { issuer: `${this.api}/oidc`, "client-id": "purser", "client-secret": SECRET, claim: "name", scopes: "openid" };
    return Object.entries(flags).flatMap(([name, value]) => [`--oidc-${name}`, value]);
  }

  async register(portal: Portal, username: string): Promise<void> {
    await this.send(this.admin, "POST", "/client", {
      client_id: "purser",
      confidential: true,
      client_secret: SECRET,
      redirect_uri: [`${portal.url}/sign-on/callback`],
      authorization_type: ["code"],
      token_endpoint_auth_method: ["client_secret_basic"],
      scope: [],
    });
    const email = `${username}@example.edu`;
    await this.send(this.admin, "POST", "/user", { username, password: SECRET, name: username, email, scope: ["openid", "g_profile"] });
  }

  /** Makes the calls of its login page, which is a separate web application. */
  async signOn(page: Page, portal: Portal, username: string, next: string): Promise<void> {
    await this.send(page.request, "POST", "/auth", { username, password: SECRET });
    await this.send(page.request, "PUT", "/auth/grant/purser", { scope: "openid" });
    const begun = await page.request.get(`${portal.url}/sign-on`, { params: { next }, maxRedirects: 0 });
    expect(begun.status(), await begun.text()).toBe(303);
    await page.goto(`${begun.headers().location}&g_continue`);
  }

  private async send(as: APIRequestContext, method: string, path: string, data: object): Promise<void> {
    await expect(await as.fetch(this.api + path, { method, data })).toBeOK();
  }
}
