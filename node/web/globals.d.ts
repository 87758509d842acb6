declare const Chart: typeof import("chart.js").Chart;

// What the node answers, as far as the page reads it. /openapi.json has the rest.

/** `[lon, lat]`. */
type Position = number[];
type Line = { coordinates: Position[] };
type Spot = { lat: number; lon: number };
type Timed = { seconds: number | null; seconds_low: number | null; seconds_high: number | null };

type Street = Spot & { name: string; bearing: number };
type Edge = { id: string; name: string | null; reverse: string | null; geometry: Line };
type NextEdge = { edge: string; probability: number; name?: string; geometry?: Line };
type Next = { next: NextEdge[]; end: number; evidence: number; model_empty?: boolean };
type Route = Timed & { edges: string[]; names: string[]; probability: number; complete: boolean; geometry?: Line };
type Place = Spot & Timed & { radius: number; probability: number; name: string | null; zone?: string };

type Vehicle = Spot & { vehicle: string; time: string | null; occupied: boolean | null; stale: boolean; name: string | null };
type NearVehicle = Vehicle & { distance: number; seconds?: number };
type Destination = Spot & { due: string | null; late: boolean; detour: boolean; arrived: boolean };
type Outlook = Vehicle & { route?: Route & { arrives_at?: string }; destinations: Place[]; best_guess?: Place; destination?: Destination };
type PastTrip = { start: string; end: string | null; occupied: boolean | null; length: number | null; geometry: Line | null };
type Track = { fixes: Spot[]; trips: PastTrip[] };
type FleetEvent = { id: string; kind: string; vehicle: string; time: string; zones?: string; zone?: string };
type Visit = { vehicle: string; entered: string | null; left: string | null; seconds: number };
type Closure = { id: string; edges: string[]; geometry?: GeoJSON.Polygon; from: string | null; until: string | null };
type Forecast = { zone: string; free_now: number; free_then: number };
type ReportRow = Record<string, any>;

type Member = {
  name: string;
  address: string;
  state: string;
  stepped_down: boolean;
  partitions: number;
  pending: string[];
  trouble: string | null;
  fixes: number;
  entries: number;
  stored_bytes: number;
};
type Status = {
  formed: boolean;
  settled: boolean;
  expect_nodes: number;
  unserved_partitions: number;
  unwritable_partitions: number;
  replicas: number;
  model: string;
  order: number;
  roads_version: string | null;
  warning?: string;
  nodes: Member[];
};
