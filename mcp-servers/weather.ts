// Weather data by Open-Meteo.com, under CC BY 4.0.
import { McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { answer, refusal } from "./reply.ts";

export interface WeatherOptions {
  /** Serves both /v1/search and /v1/forecast, in place of Open-Meteo's two hosts. */
  baseUrl?: string;
  timeoutMs: number;
}

const Places = z.object({
  results: z.array(z.object({
    name: z.string(),
    latitude: z.number(),
    longitude: z.number(),
    country: z.string().optional(),
    country_code: z.string().optional(),
    admin1: z.string().optional(),
  })).default([]),
});
const Forecast = z.object({
  current: z.object({
    time: z.string().optional(),
    temperature_2m: z.number(),
    relative_humidity_2m: z.number().optional(),
    wind_speed_10m: z.number().optional(),
    weather_code: z.number().optional(),
  }),
});

/** WMO weather codes. */
const CONDITIONS: [codes: number[], words: string][] = [
  [[0], "clear"],
  [[1], "mainly clear"],
  [[2], "partly cloudy"],
  [[3], "overcast"],
  [[45, 48], "fog"],
  [[51, 53, 55], "drizzle"],
  [[56, 57, 66, 67], "freezing rain"],
  [[61, 63, 65], "rain"],
  [[71, 73, 75, 77, 85, 86], "snow"],
  [[80, 81, 82], "rain showers"],
  [[95, 96, 99], "thunderstorm"],
];

export function weatherServer({ baseUrl, timeoutMs }: WeatherOptions): McpServer {
  const server = new McpServer({ name: "weather", version: "1.0.0" });

  async function get<T>(
    host: string,
    path: string,
    query: Record<string, string>,
    shape: z.ZodType<T>,
    signal: AbortSignal,
  ): Promise<T> {
    const response = await fetch(`${baseUrl?.replace(/\/$/, "") ?? host}${path}?${new URLSearchParams(query)}`, {
      signal,
    });
    if (!response.ok) throw new Error(`it answered HTTP ${response.status}`);
    const parsed = shape.safeParse(await response.json());
    if (!parsed.success) throw new Error("its answer has an unexpected shape");
    return parsed.data;
  }

  server.registerTool("get_weather", {
    title: "Get the weather",
    description: "Gets the weather in a city now, from Open-Meteo.",
    inputSchema: z.object({
      city: z.string().trim().min(1).describe('Such as "Paris", or "Paris, Texas" to choose among several'),
    }),
    outputSchema: z.object({
      city: z.string(),
      country: z.string().optional(),
      local_time: z.string().optional(),
      conditions: z.string().optional(),
      temperature_c: z.number(),
      humidity_percent: z.number().optional(),
      wind_kmh: z.number().optional(),
    }),
    annotations: { readOnlyHint: true, openWorldHint: true },
  }, async ({ city }, context) => {
    const timeout = AbortSignal.timeout(timeoutMs);
    const signal = AbortSignal.any([timeout, context.mcpReq.signal]);
    const [name, region] = city.split(",").map((part) => part.trim());
    try {
      const { results } = await get(
        "https://geocoding-api.open-meteo.com",
        "/v1/search",
        { name, count: "20" },
        Places,
        signal,
      );
      const place = results.find(({ country, country_code, admin1 }) =>
        !region || [country, country_code, admin1].some((known) => known?.toLowerCase() === region.toLowerCase())
      );
      if (!place) {
        return refusal(`No city called "${city}" was found. Check the spelling, or give the country's full name.`);
      }
      const { current } = await get(
        "https://api.open-meteo.com",
        "/v1/forecast",
        {
          latitude: String(place.latitude),
          longitude: String(place.longitude),
          current: "temperature_2m,relative_humidity_2m,wind_speed_10m,weather_code",
          timezone: "auto",
        },
        Forecast,
        signal,
      );
      return answer({
        city: place.name,
        country: place.country,
        local_time: current.time,
        conditions: CONDITIONS.find(([codes]) => codes.includes(current.weather_code!))?.[1],
        temperature_c: current.temperature_2m,
        humidity_percent: current.relative_humidity_2m,
        wind_kmh: current.wind_speed_10m,
      });
    } catch (error) {
      const why = timeout.aborted ? `it did not answer within ${timeoutMs / 1000} s` : (error as Error).message;
      return refusal(`The weather service could not be used (${why}), so the weather is unknown. Try again later.`);
    }
  });

  return server;
}
