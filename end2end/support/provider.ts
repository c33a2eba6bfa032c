// A real OpenID Connect provider on loopback, which insists on PKCE and on the client's secret.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, type Page } from "@playwright/test";
import OidcProvider, { type Configuration } from "oidc-provider";
import type { Portal } from "./portal";

export const CLIENT = { id: "purser", secret: "a secret/with+odd:signs" };
/** Another site than the portal's, so that its cookie has to survive the way back. */
const HOST = "127.0.0.2";
const LOGIN_PAGE = `<!doctype html><link rel="icon" href="data:,"><title>Example University</title>
  <form><label>Login <input name="login"></label><button>Log in</button><button name="cancel">Cancel</button></form>`;

export class Provider {
  /** By login: what differs from the usual claims. `undefined` leaves one out. */
  readonly claims: Record<string, Record<string, unknown>> = {};
  private readonly oidc: OidcProvider;

  private constructor(
    readonly issuer: string,
    private readonly server: Server,
  ) {
    this.oidc = new OidcProvider(issuer, this.configuration());
    const protocol = this.oidc.callback();
    server.on("request", (request: IncomingMessage, response: ServerResponse) => {
      void (request.url?.startsWith("/interaction/") ? this.interact(request, response) : protocol(request, response));
    });
  }

  static async start(): Promise<Provider> {
    const server = createServer().listen(0, HOST);
    await once(server, "listening");
    return new Provider(`http://${HOST}:${(server.address() as AddressInfo).port}`, server);
  }

  /** For `purser serve` or `purser demo`. */
  get flags(): string[] {
    const flags = { issuer: this.issuer, "client-id": CLIENT.id, "client-secret": CLIENT.secret, label: "Example University" };
    return Object.entries(flags).flatMap(([name, value]) => [`--oidc-${name}`, value]);
  }

  /** Any login works. It is the user's name, and `LOGIN@example.edu` their verified address. */
  async signOn(page: Page, portal: Portal, login: string): Promise<void> {
    await page.goto(`${portal.url}/sign-in`);
    await page.getByRole("link", { name: /^Sign in with/ }).click();
    await this.logIn(page, login);
    await expect(page.getByRole("button", { name: "Sign out" })).toBeVisible();
  }

  /** On the provider's own page, which forgets the login afterwards. */
  async logIn(page: Page, login: string): Promise<void> {
    await page.getByLabel("Login").fill(login);
    await page.getByRole("button", { name: "Log in" }).click();
    await page.waitForURL((url) => url.hostname !== HOST);
    await page.context().clearCookies({ domain: HOST });
  }

  async stop(): Promise<void> {
    this.server.closeAllConnections();
    await new Promise((closed) => this.server.close(closed));
  }

  private configuration(): Configuration {
    const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
    // A native client's loopback address may have any port, and the portal's is not known yet.
    const redirect_uris = ["http://127.0.0.1/sign-on/callback"];
    return {
      clients: [{ client_id: CLIENT.id, client_secret: CLIENT.secret, application_type: "native", redirect_uris }],
      pkce: { required: () => true },
      jwks: { keys: [key] },
      cookies: { keys: [randomUUID()] },
      features: { devInteractions: { enabled: false } },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      claims: { openid: ["sub", "amr"], profile: ["name", "preferred_username"], email: ["email", "email_verified"], campus: ["eppn"] },
      findAccount: (_, subject) => {
        const login = subject.replace("subject-", "");
        const address = `${login}@example.edu`;
        const usual = { preferred_username: login, eppn: address, email: address, email_verified: true };
        return { accountId: subject, claims: () => ({ sub: subject, ...usual, ...this.claims[login] }) };
      },
    };
  }

  private async interact(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const form = new URL(request.url ?? "", this.issuer).searchParams;
    if (form.has("cancel")) return this.oidc.interactionFinished(request, response, { error: "access_denied" });
    if (!form.has("login")) return void response.setHeader("content-type", "text/html").end(LOGIN_PAGE);
    const { params } = await this.oidc.interactionDetails(request, response);
    const accountId = `subject-${form.get("login")}`;
    const grant = new this.oidc.Grant({ accountId, clientId: CLIENT.id });
    grant.addOIDCScope(String(params.scope));
    // The standard asks for a list, but some providers send a word.
    const amr = "pwd" as unknown as string[];
    await this.oidc.interactionFinished(request, response, { login: { accountId, amr }, consent: { grantId: await grant.save() } });
  }
}
