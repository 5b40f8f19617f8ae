// The roads to Claude: what each needs, what each has, and the SDK client that takes it.
import { BaseAnthropic, type ClientOptions } from "@anthropic-ai/sdk/client";
import process from "node:process";
import { credentialsIn, credentialsInHeaders, type Secret } from "../base/credentials.ts";
import { defined, fieldsOf } from "../base/json.ts";
import { messageOf, ToolloopError, usageError } from "../base/outcome.ts";
import { PROVIDERS } from "../definition.ts";
import { SERVER_TOOLS } from "../loop/request.ts";
import { baseUrlRisk, claudeKeys, variable } from "../system/environment.ts";
import { type Fetch, fetchPooled, isHttpUrl } from "../system/network.ts";
import { requireTrust } from "../system/trust.ts";

export type ProviderName = typeof PROVIDERS[number];

/** Any client of Anthropic's SDKs. Only its shape is named, so that another copy of the SDK will do. */
export interface SdkClient {
  baseURL: string;
  withOptions(options: never): unknown;
}

export interface RoadOptions {
  provider?: ProviderName;
  /** The user's own SDK client, in place of `provider`, `apiKey` and `baseURL`. */
  client?: SdkClient;
  apiKey?: string;
  baseURL?: string;
}

interface Provider {
  /** Its name in OpenTelemetry. */
  system: string;
  modelPrefix?: string;
  /** The server tools that it has, of those that can be named. */
  serverTools: string[];
  /** Its variables that hold credentials. */
  secrets: string[];
  /** The next step, when it refuses the credentials. */
  signIn: string;
  sdk?: { name: string; load(): Promise<new (options: never) => unknown> };
}

const AWS = {
  system: "aws.bedrock",
  serverTools: [],
  secrets: ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"],
  signIn: "Check the AWS credentials, AWS_REGION, and the account's access to this model.",
};

const TABLE: Record<ProviderName, Provider> = {
  "anthropic": {
    system: "anthropic",
    serverTools: Object.keys(SERVER_TOOLS),
    secrets: [],
    signIn: "Check the key in ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN, and what it may use.",
  },
  "bedrock": {
    ...AWS,
    modelPrefix: "global.anthropic.",
    sdk: { name: "bedrock-sdk", load: async () => (await import("@anthropic-ai/bedrock-sdk")).AnthropicBedrock },
  },
  "bedrock-mantle": {
    ...AWS,
    modelPrefix: "anthropic.",
    sdk: { name: "bedrock-sdk", load: async () => (await import("@anthropic-ai/bedrock-sdk")).AnthropicBedrockMantle },
  },
  "vertex": {
    system: "gcp.vertex_ai",
    serverTools: ["web_search"],
    secrets: [],
    signIn: "Check the Google credentials, CLOUD_ML_REGION and ANTHROPIC_VERTEX_PROJECT_ID.",
    sdk: { name: "vertex-sdk", load: async () => (await import("@anthropic-ai/vertex-sdk")).AnthropicVertex },
  },
  "foundry": {
    system: "anthropic",
    serverTools: Object.keys(SERVER_TOOLS),
    secrets: ["ANTHROPIC_FOUNDRY_API_KEY"],
    signIn: "Check ANTHROPIC_FOUNDRY_API_KEY and ANTHROPIC_FOUNDRY_RESOURCE.",
    sdk: { name: "foundry-sdk", load: async () => (await import("@anthropic-ai/foundry-sdk")).AnthropicFoundry },
  },
};

export interface Road extends Omit<Provider, "secrets" | "sdk"> {
  name: ProviderName;
  /** The client is ours and passes a body on untouched, so that can be bytes, and compressed. */
  isDirect: boolean;
  /** `wrap` is given the `fetch` that the client would use, and gives the one that it does. */
  connect(wrap: (fetch: Fetch) => Fetch): Promise<BaseAnthropic>;
}

/** By the name that an SDK gives itself to servers, which outlives a subclass and a bundler's renaming. */
function providerOf(client: SdkClient): ProviderName {
  const agent = (client as { getUserAgent?(): string }).getUserAgent?.() ?? "";
  const squeezed = (name: string) => `anthropic${name.replace("-", "")}/`;
  return PROVIDERS.find((name) => agent.toLowerCase().startsWith(squeezed(name))) ?? "anthropic";
}

function customHeaders(): Record<string, string> {
  const lines = (process.env.ANTHROPIC_CUSTOM_HEADERS ?? "").split("\n").filter((line) => line.includes(":"));
  return Object.fromEntries(lines.map((line) => line.split(/:(.*)/s, 2).map((part) => part.trim())));
}

/** All that must be masked, whether or not this road is the one in use. */
export function roadSecrets({ client, apiKey, baseURL }: RoadOptions): Secret[] {
  const own = fieldsOf(client);
  const cloud = Object.values(TABLE).flatMap(({ secrets }) => secrets.map((name) => process.env[name]));
  const proxies = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"].map((name) => process.env[name]);
  return [
    ...credentialsIn([apiKey, ...claudeKeys(), own.apiKey, own.authToken, ...cloud], "token"),
    ...credentialsIn([baseURL, client?.baseURL, variable("ANTHROPIC_BASE_URL"), ...proxies]),
    ...credentialsInHeaders(customHeaders()),
  ];
}

function directOptions(given: RoadOptions): ClientOptions {
  const [key] = [given.apiKey || [], claudeKeys()].flat();
  if (!key) {
    throw usageError('No API key. Set ANTHROPIC_API_KEY, in the environment or in .env. "toolloop demo" needs none.');
  }
  if (!/^[!-~]+$/.test(key)) throw usageError("The API key has a space or an odd character in it. Copy it again.");
  const risk = given.baseURL || process.env.ANTHROPIC_BASE_URL ? undefined : baseUrlRisk();
  if (risk) requireTrust(risk);
  const baseURL = given.baseURL || variable("ANTHROPIC_BASE_URL") || null;
  if (baseURL && !isHttpUrl(baseURL)) {
    throw usageError("ANTHROPIC_BASE_URL must be a URL that starts with https:// or http://.");
  }
  const workspace = variable("ANTHROPIC_WORKSPACE_ID")?.trim();
  // The SDK sends a key and a token alike, as a bearer token.
  return { apiKey: key, baseURL, defaultHeaders: workspace ? { "anthropic-workspace-id": workspace } : undefined };
}

async function cloudClient({ sdk, signIn }: Provider, options: ClientOptions): Promise<BaseAnthropic> {
  const Client = await sdk!.load().catch((cause) => {
    throw new ToolloopError("usage", `This provider needs its SDK. Run: npm install @anthropic-ai/${sdk!.name}`, {
      cause,
    });
  });
  try {
    return new Client(options as never) as BaseAnthropic;
  } catch (error) {
    throw usageError(`${messageOf(error)} ${signIn}`);
  }
}

/** Throws at once when the direct road has no key. */
export function roadOf(given: RoadOptions): Road {
  const { client, apiKey, baseURL } = given;
  const name = client ? providerOf(client) : given.provider ?? "anthropic";
  const provider = TABLE[name];
  const direct = client || provider.sdk ? undefined : directOptions(given);
  return {
    ...provider,
    name,
    isDirect: direct !== undefined,
    async connect(wrap) {
      if (client) return client.withOptions({ fetch: wrap(fieldsOf(client).fetch as Fetch) } as never) as BaseAnthropic;
      const common = { fetch: wrap(fetchPooled), logLevel: "off", openTelemetry: false } as const;
      return direct
        ? new BaseAnthropic({ ...common, ...direct })
        : await cloudClient(provider, { ...common, ...defined({ apiKey, baseURL }) });
    },
  };
}
