// Generated from the op table by `make docs`. Do not edit.

/**
 * What a client library needs in order to batch, and to renew its token in time. `writer` stands
 * for the caller and client id together. If it changes, so have the receipts.
 */
export interface Terms {
  writer: string;
  frame_bytes: number;
  frame_requests: number;
  in_flight: number;
  expires_in_ms: number | null;
}

export interface Welcome {
  role: "admin" | "player" | "server" | "spectator";
  player: string | null;
  tenant: string;
  terms?: Terms;
}
