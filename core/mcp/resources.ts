// A server's resources, offered to Claude as two tools.
import { fieldsOf } from "../base/json.ts";
import type { Candidate } from "./catalogue.ts";

const annotations = { readOnlyHint: true };

export const resourceTools: Candidate[] = [
  {
    tool: {
      name: "list_resources",
      description: "Lists this server's resources, and its templates for resource URIs.",
      inputSchema: { type: "object" },
      annotations,
    },
    operation: () => async (connection, options) => {
      const { resources } = await connection.send((client) => client.listResources(undefined, options));
      // Many servers that have resources do not answer this.
      const templates = await connection.client.listResourceTemplates(undefined, options).catch(() => undefined);
      const lines = [...resources, ...templates?.resourceTemplates ?? []].map((item) => {
        const { name, description, mimeType } = item;
        return JSON.stringify({
          ...("uri" in item ? { uri: item.uri } : { uriTemplate: item.uriTemplate }),
          name,
          description,
          mimeType,
        });
      });
      return { content: [{ type: "text", text: lines.join("\n") || "There are no resources." }] };
    },
  },
  {
    tool: {
      name: "read_resource",
      description: "Reads one of this server's resources by its URI.",
      inputSchema: { type: "object", properties: { uri: { type: "string" } }, required: ["uri"] },
      annotations,
    },
    operation: ({ uri }) => async (connection, options) => {
      const { contents = [] } = fieldsOf(await connection.readResource(String(uri), options));
      return { content: [contents].flat().map((resource) => ({ type: "resource", resource })) };
    },
  },
];
