// Generated from the op table by `make docs`. Do not edit.

/**
 * What a client library needs to batch its requests, and to renew its token in time. `writer`
 * identifies the caller and the client id together. If it changes, the receipts of earlier writes
 * no longer apply. `caller` identifies the caller alone, who owns the receipts of writes with a
 * `key`. `now` is the server's time.
 */
export interface Terms {
  writer: string;
  frame_bytes: number;
  frame_requests: number;
  in_flight: number;
  expires_in_ms: number | null;
  caller?: string;
  now?: number;
}

export interface Welcome {
  role: "admin" | "player" | "server" | "spectator";
  player: string | null;
  tenant: string;
  terms?: Terms;
}
