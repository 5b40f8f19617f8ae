// OAuth for a remote server. The SDK runs the protocol; this keeps what it learns, in a file that only its owner reads.
import type {
  OAuthClientMetadata,
  OAuthClientProvider,
  OAuthDiscoveryState,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { basename, dirname } from "node:path";
import { credentialsIn, type Secret } from "../../base/credentials.ts";
import { sha256 } from "../../base/hash.ts";
import { userFile, writePrivate } from "../../system/home.ts";
import { withLock } from "../../system/lock.ts";
import type { ServerConfig } from "../config/entry.ts";

/** A person who can be sent to a sign-in page. */
export interface Login {
  redirectUrl: string;
  /** Gives the query that the page redirected back with. */
  authorize(page: URL): Promise<URLSearchParams>;
}

interface Stored {
  redirectUrl?: string;
  client?: StoredOAuthClientInformation;
  tokens?: StoredOAuthTokens;
  /** What a call needed and the token lacked, for the next login to ask for. */
  wantedScope?: string;
}

const fileOf = ({ url }: ServerConfig): string => userFile("data", "oauth", `${sha256(url!).slice(0, 32)}.json`);

/** Read anew each time, because another process may have refreshed the tokens. */
function load(config: ServerConfig): Stored {
  return existsSync(fileOf(config)) ? JSON.parse(readFileSync(fileOf(config), "utf8")) : {};
}

export function storedSecrets(config: ServerConfig): Secret[] {
  const { tokens, client } = config.url ? load(config) : {};
  return credentialsIn([tokens?.access_token, tokens?.refresh_token, tokens?.id_token, client?.client_secret], "token");
}

/** A refresh token may work only once, so one process at a time may use it. */
export const whileRefreshing = <T>(config: ServerConfig, action: () => Promise<T>): Promise<T> =>
  withLock(dirname(fileOf(config)), basename(fileOf(config)), `The sign-in to ${config.name}`, action);

const scopesOf = (...lists: (string | string[] | null | undefined)[]): string =>
  [...new Set(lists.flat().flatMap((text) => text?.split(" ") ?? []))].filter(Boolean).join(" ");

export class OAuth implements OAuthClientProvider {
  readonly clientMetadataUrl?: string;
  readonly redirectUrl: string;
  readonly #config: ServerConfig;
  readonly #login?: Login;
  readonly #onSave: () => void;
  #flow: { state?: string; verifier?: string; page?: URL; discovery?: OAuthDiscoveryState } = {};
  /** A login starts afresh, but the old tokens stay on disk until it has new ones. */
  #signedIn: boolean;

  constructor(config: ServerConfig, login: Login | undefined, onSave: () => void) {
    this.#config = config;
    this.#login = login;
    this.#onSave = onSave;
    this.#signedIn = !login;
    this.clientMetadataUrl = config.oauth?.clientMetadataUrl;
    this.redirectUrl = login?.redirectUrl ?? load(config).redirectUrl ?? "http://127.0.0.1/callback";
  }

  get clientMetadata(): OAuthClientMetadata {
    return {
      client_name: "toolloop",
      redirect_uris: [this.redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
    };
  }

  state(): string {
    return this.#flow.state = randomUUID();
  }

  clientInformation(): StoredOAuthClientInformation | undefined {
    const { clientId, clientSecret } = this.#config.oauth ?? {};
    const { client, redirectUrl } = load(this.#config);
    if (clientId) {
      return { ...(client?.client_id === clientId && client), client_id: clientId, client_secret: clientSecret };
    }
    return redirectUrl === this.redirectUrl ? client : undefined;
  }

  saveClientInformation(client: StoredOAuthClientInformation): void {
    // A secret that the config supplies stays there.
    const own = this.#config.oauth?.clientId ? { ...client, client_secret: undefined } : client;
    this.#save({ client: own, redirectUrl: this.redirectUrl });
  }

  tokens(): StoredOAuthTokens | undefined {
    return this.#signedIn ? load(this.#config).tokens : undefined;
  }

  saveTokens(tokens: StoredOAuthTokens): void {
    this.#save({ tokens });
    this.#signedIn = true;
    this.#flow = {}; // the next challenge may come from another authorization server
  }

  redirectToAuthorization(page: URL): void {
    // The config's scopes are the most that the user is willing to grant, whatever the server would like.
    const scope = scopesOf(this.#config.oauth?.scopes) ||
      scopesOf(page.searchParams.get("scope"), load(this.#config).wantedScope);
    if (scope) page.searchParams.set("scope", scope);
    if (this.#login) this.#flow.page = page;
    else this.#save({ wantedScope: scope });
  }

  /** Sends the user to the page that the SDK asked for, if it did and there is a user. */
  async signIn(): Promise<URLSearchParams | undefined> {
    const { page, state } = this.#flow;
    if (!page) return undefined;
    this.#flow.page = undefined;
    const answer = await this.#login!.authorize(page);
    if (answer.get("state") !== state) throw new Error("the sign-in page answered for another request");
    return answer;
  }

  saveCodeVerifier(verifier: string): void {
    this.#flow.verifier = verifier;
  }

  codeVerifier(): string {
    return this.#flow.verifier!;
  }

  saveDiscoveryState(discovery: OAuthDiscoveryState): void {
    this.#flow.discovery = discovery;
  }

  discoveryState(): OAuthDiscoveryState | undefined {
    return this.#flow.discovery;
  }

  invalidateCredentials(scope: "all" | "client" | "tokens" | "verifier" | "discovery"): void {
    if (scope === "all" || scope === "client") this.#save({ client: undefined });
    if (scope === "all" || scope === "tokens") this.#save({ tokens: undefined });
    if (scope === "all" || scope === "discovery") this.#flow.discovery = undefined;
  }

  #save(change: Stored): void {
    writePrivate(fileOf(this.#config), JSON.stringify({ ...load(this.#config), ...change }));
    this.#onSave();
  }
}
