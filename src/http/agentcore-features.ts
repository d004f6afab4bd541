import { EventType } from "@ag-ui/core";

const NEVER_SENT = /^(STEP_.+|.+_CHUNK|REASONING_ENCRYPTED_VALUE|ACTIVITY_DELTA|RAW)$/;

/** What clients of @ag-ui/aws-strands read from `/capabilities`. No member clashes with AG-UI's own. */
export const FEATURE_MATRIX = {
  protocol: "1",
  transports: { sse: true, protobuf: true, websocket: false },
  events: Object.fromEntries(Object.values(EventType).map((type) => [type, !NEVER_SENT.test(type)])),
  features: {
    interrupts: true,
    toolCallInterruptEditedArgs: true,
    resumableStreams: false,
    messagesSnapshot: true,
    stateDelta: true,
    protobuf: true,
    multipleRunsPerStream: false,
  },
};
