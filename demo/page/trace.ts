/** Folds AG-UI events into what the side panel shows. */
import { type AGUIEvent, EventType } from "@ag-ui/client";

export interface Trace {
  /** A run of equal events is one row. */
  rows: { position: number; type: string; detail: string; count: number }[];
  calls: Record<string, { name: string; nativeId?: string }>;
  /** The same repair is made for every request that holds its turn, and listed once. */
  repairs: Record<string, { kind: string; id: string }>;
}

export const EMPTY_TRACE: Trace = { rows: [], calls: {}, repairs: {} };
const MAX_ROWS = 300;

export function traced(trace: Trace, event: AGUIEvent): Trace {
  if (event.type === EventType.CUSTOM && event.name === "turnbridge.call") {
    return { ...trace, calls: { ...trace.calls, [event.value.callId]: event.value } };
  }
  if (event.type === EventType.CUSTOM && event.name === "turnbridge.repair") {
    return { ...trace, repairs: { ...trace.repairs, [`${event.value.kind} ${event.value.id}`]: event.value } };
  }
  const calls =
    event.type === EventType.TOOL_CALL_START
      ? { ...trace.calls, [event.toolCallId]: { ...trace.calls[event.toolCallId], name: event.toolCallName } }
      : trace.calls;
  const detail = detailOf(event, calls);
  const last = trace.rows.at(-1);
  const rows =
    last?.type === event.type && last.detail === detail
      ? trace.rows.with(-1, { ...last, count: last.count + 1 })
      : [...trace.rows, { position: (last?.position ?? 0) + 1, type: event.type, detail, count: 1 }];
  return { ...trace, calls, rows: rows.slice(-MAX_ROWS) };
}

function detailOf(event: AGUIEvent, calls: Trace["calls"]): string {
  if (event.type === EventType.RUN_FINISHED) return event.outcome?.type ?? "";
  if (event.type === EventType.RUN_ERROR) return event.code ?? "";
  if ("toolCallId" in event) return calls[String(event.toolCallId)]?.name ?? "";
  return "name" in event ? String(event.name) : "";
}
