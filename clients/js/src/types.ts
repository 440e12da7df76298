// Generated from the op table by `make docs`. Do not edit.

/** Every op, by name. */
export interface Ops {
  "submit": { fields: Submit; answer: Submitted };
  "increment": { fields: Increment; answer: Submitted };
  "top": { fields: Top; answer: Page };
  "rank": { fields: Rank; answer: Standing };
  "around": { fields: Around; answer: Neighbours };
  "subset": { fields: Subset; answer: Selection };
  "player.records": { fields: PlayerRecords; answer: Placements };
  "player.refs": { fields: PlayerRefs; answer: Trail };
  "boards": { fields: Boards; answer: Catalog };
  "scope.list": { fields: ListScopes; answer: Scopes };
  "board.define": { fields: DefineBoard; answer: BoardInfo };
  "board.reset": { fields: ResetBoard; answer: Done };
  "board.delete": { fields: DeleteBoard; answer: Done };
  "record.set": { fields: SetRecord; answer: Submitted };
  "record.delete": { fields: DeleteRecord; answer: Removed };
  "record.preview": { fields: PreviewRecord; answer: ListChanges };
  "bucket.seed": { fields: SeedBuckets; answer: Seeded };
  "import": { fields: Import; answer: Imported };
  "import.history": { fields: ImportHistory; answer: PastImports };
  "import.marks": { fields: ImportMarks; answer: MarkedRows };
  "restore": { fields: Restore; answer: Restored };
  "export": { fields: Export; answer: Exported };
  "snapshot": { fields: Snapshot; answer: SnapshotPage };
  "season": { fields: Season; answer: SeasonInfo };
  "season.roll": { fields: RollSeason; answer: Rolled };
  "history": { fields: History; answer: Summaries };
  "tournament.create": { fields: CreateTournament; answer: TournamentInfo };
  "tournament.join": { fields: JoinTournament; answer: TournamentState };
  "tournament.status": { fields: TournamentStatus; answer: TournamentState };
  "tournament.close": { fields: CloseTournament; answer: Summary };
  "tournament.delete": { fields: DeleteTournament; answer: Done };
  "tournament.list": { fields: ListTournaments; answer: Tournaments };
  "league.me": { fields: LeagueMe; answer: Membership };
  "league.assign": { fields: AssignDivision; answer: Membership };
  "league.remove": { fields: RemoveMember; answer: Removed };
  "league.preview": { fields: PreviewLeague; answer: Moves };
  "league.roll": { fields: RollLeague; answer: Moves };
  "league.moves": { fields: ListMoves; answer: Moves };
  "league.list": { fields: ListLeagues; answer: Leagues };
  "metric.record": { fields: RecordMetric; answer: Recorded };
  "metric.top": { fields: MetricTop; answer: MetricPage };
  "metric.rank": { fields: MetricRank; answer: MetricStanding };
  "metric.around": { fields: MetricAround; answer: MetricNeighbours };
  "metric.rollup": { fields: RollUpMetric; answer: RolledUp };
  "metric.get_rollup": { fields: GetRollup; answer: RollupPage };
  "metric.delete": { fields: DeleteMetric; answer: Done };
  "metric.list": { fields: ListMetrics; answer: MetricCatalog };
  "metric.import": { fields: ImportMetric; answer: Imported };
  "rating.get": { fields: GetRating; answer: PlayerRating };
  "rating.set": { fields: SetRating; answer: PlayerRating };
  "rating.restore": { fields: RestoreRatings; answer: Imported };
  "rating.import": { fields: ImportMatches; answer: Imported };
  "rating.match": { fields: RateMatch; answer: RatedMatch };
  "rating.prepare": { fields: PrepareMatch; answer: PreparedMatch };
  "rating.apply": { fields: ApplyMatch; answer: RatedMatch };
  "rating.cancel": { fields: CancelMatch; answer: Cancelled };
  "rating.pending": { fields: PendingMatches; answer: PreparedMatches };
  "rating.history": { fields: RatingHistory; answer: RatingChanges };
  "rating.list": { fields: ListPools; answer: Pools };
  "bracket.create": { fields: CreateBracket; answer: BracketInfo };
  "bracket.get": { fields: GetBracket; answer: BracketState };
  "bracket.mine": { fields: MyBracket; answer: OwnBracket };
  "bracket.register": { fields: Register; answer: Registration };
  "bracket.check_in": { fields: CheckIn; answer: Registration };
  "bracket.withdraw": { fields: Withdraw; answer: Registration };
  "bracket.seal": { fields: SealBracket; answer: BracketInfo };
  "bracket.cancel": { fields: CancelBracket; answer: BracketInfo };
  "bracket.score": { fields: ScoreMatch; answer: BracketMatch };
  "bracket.report": { fields: ReportMatch; answer: BracketMatch };
  "bracket.room": { fields: AssignRoom; answer: BracketMatch };
  "bracket.dispute": { fields: DisputeMatch; answer: Dispute };
  "bracket.resolve": { fields: ResolveMatch; answer: BracketMatch };
  "bracket.settle": { fields: SettleBracket; answer: Settlement };
  "bracket.delete": { fields: DeleteBracket; answer: Done };
  "bracket.list": { fields: ListBrackets; answer: Brackets };
  "player.search": { fields: SearchPlayers; answer: FoundPlayers };
  "player.get": { fields: GetPlayer; answer: Profile };
  "player.ban": { fields: BanPlayer; answer: Banned };
  "player.unban": { fields: UnbanPlayer; answer: Unbanned };
  "player.bans": { fields: ListBans; answer: Bans };
  "player.rename": { fields: RenamePlayer; answer: Applied };
  "player.submissions": { fields: ListSubmissions; answer: Submissions };
  "player.export": { fields: ExportPlayer; answer: PlayerData };
  "player.erase": { fields: ErasePlayer; answer: Applied };
  "audit.list": { fields: ListAudit; answer: AuditPage };
  "events.list": { fields: ListEvents; answer: EventPage };
  "webhook.list": { fields: ListWebhooks; answer: Webhooks };
  "webhook.deliveries": { fields: ListDeliveries; answer: Deliveries };
  "webhook.redeliver": { fields: Redeliver; answer: Redelivering };
  "guest": { fields: Guest; answer: GuestToken };
  "clock.set": { fields: SetClock; answer: Time };
  "store.accept_loss": { fields: AcceptLoss; answer: AcceptedLoss };
  "config.reload": { fields: ReloadConfig; answer: Reloaded };
  "status": { fields: Status; answer: Vitals };
}

export type Op = keyof Ops;
export type Fields<O extends Op> = Ops[O]["fields"];
export type Answer<O extends Op> = Ops[O]["answer"];

/** The ops that can be watched. */
export type ReadOp =
  | "top"
  | "rank"
  | "around"
  | "subset"
  | "player.records"
  | "player.refs"
  | "boards"
  | "scope.list"
  | "season"
  | "history"
  | "tournament.status"
  | "tournament.list"
  | "league.me"
  | "league.preview"
  | "league.list"
  | "metric.top"
  | "metric.rank"
  | "metric.around"
  | "metric.get_rollup"
  | "metric.list"
  | "rating.get"
  | "rating.pending"
  | "rating.history"
  | "rating.list"
  | "bracket.get"
  | "bracket.mine"
  | "bracket.list"
  | "player.bans"
  | "audit.list"
  | "events.list"
  | "webhook.list"
  | "webhook.deliveries";

/** A newer server may have more. */
export type ErrorCode =
  | "bad_request"
  | "unauthenticated"
  | "forbidden"
  | "not_found"
  | "conflict"
  | "overflow"
  | "rejected"
  | "not_open"
  | "closed"
  | "full"
  | "not_joined"
  | "no_attempts"
  | "banned"
  | "erased"
  | "expired"
  | "too_large"
  | "rate_limited"
  | "overloaded"
  | "unavailable"
  | "internal";

/**
 * Continue with the data that is left, after a store has lost some. Send it with the root key to
 * any one node.
 */
export interface AcceptLoss {
}

/**
 * `accepted` is false if the store had lost nothing. `commits` is the number of commits that it
 * lost by going back in time.
 */
export interface AcceptedLoss {
  accepted: boolean;
  commits: number;
  description: string | null;
}

/** `known` is false if nobody with that id has played in the tenant. It may be mistyped. */
export interface Applied {
  known?: boolean;
}

/** Rate a prepared match, once, from the ratings that its players have now. */
export interface ApplyMatch {
  pool: string;
  match: string | number | bigint;
  ranks?: ReadonlyArray<number> | null | undefined;
  key?: string | null | undefined;
}

/** Get a player's entry, and up to `radius` entries on each side of it. */
export interface Around {
  board?: string | undefined;
  player?: string | number | bigint | null | undefined;
  radius?: number | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  within?: "bucket" | "global" | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
}

/** Move a player to a division, together with their scores of this season in every scope. */
export interface AssignDivision {
  league: string;
  player: string | number | bigint;
  division: string;
  skill?: number | null | undefined;
  cohort?: string | null | undefined;
  key?: string | null | undefined;
}

/**
 * Give a room, once, to a match that is open for a result. `request` is the id from the event that
 * asked for the room.
 */
export interface AssignRoom {
  bracket: string;
  match: string;
  room: string;
  request?: string | null | undefined;
  key?: string | null | undefined;
}

/**
 * One action in the audit log. `by` is the name of the API key, and `details` has the request's
 * other fields. Erasing a player empties the entries about them, and sets `redacted`.
 */
export interface AuditEntry {
  id: number;
  at: number;
  by: string;
  op: string;
  player?: string;
  board?: string;
  reason?: string;
  details?: { [key: string]: unknown };
  redacted?: boolean;
}

export interface AuditPage {
  entries: Array<AuditEntry>;
  next: string | null;
}

/** A ban. Without `board`, it applies everywhere. Without `until`, it never ends. */
export interface Ban {
  player: string;
  board: string | null;
  until: number | null;
  at: number;
  reason?: string;
}

/** Without `board`, the ban applies everywhere. Without `until`, it never ends. */
export interface BanInForce {
  player: string;
  board: string | null;
  until: number | null;
}

/**
 * Hide a player, and refuse their scores. The ban applies to one `board`, or otherwise everywhere.
 * It ends at `until`, or otherwise never. It replaces an earlier ban from the same board, or from
 * everywhere.
 */
export interface BanPlayer {
  player: string | number | bigint;
  board?: string | null | undefined;
  until?: number | string | Date | null | undefined;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/**
 * The new ban. `known` is false if nobody with that id has played in the tenant, so the id may be
 * mistyped.
 */
export interface Banned {
  player: string;
  board: string | null;
  until: number | null;
  at: number;
  reason?: string;
  known?: boolean;
}

export interface Bans {
  bans: Array<Ban>;
  next: string | null;
}

/** A board's settings. Only admins see `version`, which changes whenever a setting does. */
export interface BoardInfo {
  board: string;
  title: string;
  order: "asc" | "desc";
  operator: "best" | "decrement" | "increment" | "set";
  score: "float" | "int64";
  subscore_order: "asc" | "desc";
  ties: "earliest" | "latest" | "player";
  ranks: "competition" | "dense" | "ordinal";
  submit: "player" | "server";
  public: boolean;
  format: "points" | "time_ms";
  min_score?: number | string;
  max_score?: number | string;
  schedule?: "calendar" | "cron" | "manual" | "rolling";
  all_time?: boolean;
  bucket_size?: number;
  league?: string;
  rewards?: Array<Reward>;
  version?: string;
}

/**
 * List the boards that the caller may read, ordered by name. With `board`, get only that board,
 * even if it has no scores yet.
 */
export interface Boards {
  board?: string | null | undefined;
  prefix?: string | undefined;
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

/**
 * A bracket's settings and phase. `entrants` counts the registered players. After the bracket is
 * sealed, it counts those who play. `disputed_matches` counts the matches that wait for an admin's
 * decision.
 */
export interface BracketInfo {
  bracket: string;
  title: string;
  format: "double" | "round_robin" | "single" | "swiss";
  phase: "cancelled" | "check_in" | "finished" | "paused" | "registration" | "running" | "sealed" | "settled" | "upcoming";
  entrants: number;
  capacity: number;
  public: boolean;
  registration_opens_at?: number;
  registration_closes_at?: number;
  check_in_opens_at?: number;
  check_in_closes_at?: number;
  starts_at?: number;
  pool?: string;
  disputed_matches?: number;
}

/**
 * One match of a bracket. An item of `players` is null if that player is not known yet, or if
 * there is none. Until the match is `done`, `scores` are the running scores. If the match was
 * corrected, `original` is the first report. A `held` match accepts no result until a dispute is
 * resolved. Only servers see `room` and `request` here.
 */
export interface BracketMatch {
  match: string;
  round: number;
  side: "final" | "lower" | "main" | "third_place";
  status: "bye" | "done" | "pending" | "ready" | "void";
  players: Array<string | null>;
  scores: Array<number> | null;
  winner: string | null;
  draw?: boolean;
  forfeit?: Array<string>;
  disputed?: boolean;
  original?: Report;
  room?: string;
  request?: string;
  held?: boolean;
}

/**
 * One entrant's line in the standings. `points` and `buchholz` are only for the table formats.
 * Before the start, `rank` and `seed` are 0.
 */
export interface BracketPlace {
  player: string;
  rank: number;
  seed: number;
  wins: number;
  draws: number;
  losses: number;
  byes: number;
  scored: number;
  conceded: number;
  points?: number;
  buchholz?: number;
  name?: string;
}

/**
 * A bracket with its standings and matches. `cut_short` is set if a Swiss ended early because it
 * had more rounds than opponents. It is "gave_up" only in a bracket that version 0.1.0 stored.
 * `rounds_begun` is only for the table formats. Only servers see the open `disputes`, and
 * `settlement`, which is the `request` id for `bracket.settle`.
 */
export interface BracketState {
  bracket: string;
  title: string;
  format: "double" | "round_robin" | "single" | "swiss";
  phase: "cancelled" | "check_in" | "finished" | "paused" | "registration" | "running" | "sealed" | "settled" | "upcoming";
  entrants: number;
  capacity: number;
  public: boolean;
  registration_opens_at?: number;
  registration_closes_at?: number;
  check_in_opens_at?: number;
  check_in_closes_at?: number;
  starts_at?: number;
  pool?: string;
  disputed_matches?: number;
  champion: string | null;
  rounds: number;
  standings: Array<BracketPlace>;
  matches: Array<BracketMatch>;
  next: string | null;
  no_shows?: Array<string>;
  cut_short?: "gave_up" | "impossible";
  disputes?: Array<Dispute>;
  settlement?: string;
  rounds_begun?: number;
}

export interface Brackets {
  brackets: Array<BracketInfo>;
  next?: string;
}

/** Cancel a bracket, at any time before it is settled. You can still read its results. */
export interface CancelBracket {
  bracket: string;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/** Remove a prepared match that will not be played. */
export interface CancelMatch {
  pool: string;
  match: string | number | bigint;
  key?: string | null | undefined;
}

/** `cancelled` is false if no such match was pending. */
export interface Cancelled {
  cancelled: boolean;
}

export interface Catalog {
  boards: Array<BoardInfo>;
  next?: string;
}

/** Confirm that a registered player will play. This works only while check-in is open. */
export interface CheckIn {
  bracket: string;
  player?: string | number | bigint | null | undefined;
  key?: string | null | undefined;
}

/**
 * Close a tournament that has ended, and get its summary. Only an admin can `force` it to close
 * early. If it repeats on a schedule, name the `season`, so that a late retry cannot close the
 * next run. An admin can send `final` to end the whole series.
 */
export interface CloseTournament {
  tournament: string;
  force?: boolean | undefined;
  season?: string | null | undefined;
  final?: boolean | undefined;
  board?: string | undefined;
  reason?: string | null | undefined;
  key?: string | null | undefined;
}

/**
 * `setting` is a table or a single setting, such as `boards.arcade` or `limits.rate`. For a
 * changed table, `keys` names its settings that differ. No value is ever shown.
 */
export interface ConfigChange {
  setting: string;
  change: "added" | "changed" | "removed";
  keys: Array<string>;
}

/**
 * Create a bracket. Repeating this with the same settings is harmless. Give `entrants` in seed
 * order, or leave them out to let players register. `reminders` and `dispute_window` are
 * durations, such as "15m". With `order` "asc", the lower score wins. A dispute stops its match
 * and what depends on its result. With `on_dispute` "pause", it stops every match.
 */
export interface CreateBracket {
  bracket: string;
  format?: "double" | "round_robin" | "single" | "swiss" | undefined;
  entrants?: ReadonlyArray<string | number | bigint | Entrant> | null | undefined;
  third_place?: boolean | undefined;
  reset?: boolean | undefined;
  legs?: 1 | 2 | undefined;
  rounds?: number | null | undefined;
  points?: TablePoints | null | undefined;
  capacity?: number | undefined;
  registration_opens_at?: number | string | Date | null | undefined;
  registration_closes_at?: number | string | Date | null | undefined;
  check_in_opens_at?: number | string | Date | null | undefined;
  check_in_closes_at?: number | string | Date | null | undefined;
  starts_at?: number | string | Date | null | undefined;
  reminders?: ReadonlyArray<string> | undefined;
  seeding?: "hook" | "rating" | "registration" | undefined;
  pool?: string | null | undefined;
  rated?: boolean | undefined;
  dispute_window?: string | null | undefined;
  public?: boolean | undefined;
  title?: string | null | undefined;
  order?: "asc" | "desc" | undefined;
  on_dispute?: "hold" | "pause" | undefined;
  key?: string | null | undefined;
}

/**
 * Create a tournament with the rules of `board`. Repeating this with the same settings is
 * harmless. If `attempts` is 0 or null, there is no limit. `duration` is text such as "2h".
 */
export interface CreateTournament {
  tournament: string;
  board: string;
  starts_at?: number | string | Date | null | undefined;
  ends_at?: number | string | Date | null | undefined;
  max_entries?: number | undefined;
  attempts?: number | null | undefined;
  join_required?: boolean | undefined;
  cron?: string | null | undefined;
  timezone?: string | null | undefined;
  duration?: string | null | undefined;
  rewards?: ReadonlyArray<Reward> | undefined;
  public?: boolean | null | undefined;
  title?: string | null | undefined;
  key?: string | null | undefined;
}

/**
 * Create a board, or change some of its settings. `settings` has the same keys as the config. A
 * setting that you leave out, or remove with null, follows the board's family. If you give the
 * `version` that you have read, and the settings have changed since, the answer is `conflict`.
 */
export interface DefineBoard {
  board: string;
  settings?: { [key: string]: unknown } | undefined;
  version?: string | null | undefined;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/** Remove a board's scores, its bans, and the settings from `board.define`. */
export interface DeleteBoard {
  board: string;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/**
 * Delete a bracket in any phase, and free its name. The ratings from its matches stay. If its
 * rating pool refuses the results, the answer is `conflict`. Send `drop_unrated` to delete it
 * without those ratings.
 */
export interface DeleteBracket {
  bracket: string;
  drop_unrated?: boolean | undefined;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/**
 * Delete a metric's events, windows and rollups. With `scope`, delete only that scope. The scope
 * "" means the unscoped events. With `source`, delete only the events of that import, and work out
 * the windows again. Rollups then stay.
 */
export interface DeleteMetric {
  metric: string;
  scope?: string | null | undefined;
  source?: string | null | undefined;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/**
 * Remove a player from a list, and free their seat in its bucket or tournament. Unless `only` is
 * true, this also corrects the other lists that got the same writes.
 */
export interface DeleteRecord {
  board?: string | undefined;
  player?: string | number | bigint | null | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
  only?: boolean | undefined;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/** Delete a tournament with all its runs, and free its name. It must not be in the config. */
export interface DeleteTournament {
  tournament: string;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

export interface Deliveries {
  deliveries: Array<Delivery>;
  next: string | null;
}

/** An event that has not been delivered. `error` is from the last attempt. */
export interface Delivery {
  event: string;
  type: string;
  status: "failed" | "retrying";
  attempts: number;
  error: string;
  retry_at?: number;
}

export interface Dispute {
  match: string;
  player: string;
  reason: string;
  at: number;
  resolved_at?: number;
}

/**
 * Dispute one of the player's own matches. This stops the match, and what depends on its result,
 * until an admin resolves the dispute.
 */
export interface DisputeMatch {
  bracket: string;
  match: string;
  reason?: string | undefined;
  player?: string | number | bigint | null | undefined;
  key?: string | null | undefined;
}

export interface DivisionInfo {
  division: string;
  title: string;
  promote: number;
  relegate: number;
  bucket_size?: number;
  format?: "points" | "time_ms";
}

/** The answer of an op that has nothing to report. */
export interface Done {
}

export interface Entrant {
  player: string | number | bigint;
  name?: string | null | undefined;
}

/** One player's score and rank on a list. */
export interface Entry {
  player: string;
  rank: number;
  score: number | string;
  subscore: number;
  tied: boolean;
  updated_at: number;
  submits: number;
  name?: string;
  metadata?: unknown;
  position?: number;
}

/** Permanently remove a player from everything. The answer comes when their data is gone. */
export interface ErasePlayer {
  player: string | number | bigint;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/** Something that happened. Its `id` is the same in every delivery. */
export interface Event {
  id: string;
  type: string;
  at: number;
  tenant: string;
  data: { [key: string]: unknown };
}

/**
 * One page of events. Pass `next` as `after` in your next call, now or later. `more` means that
 * more events are waiting now. `missed` counts the events between `after` and this page that are
 * no longer kept.
 */
export interface EventPage {
  events: Array<Event>;
  next: string | null;
  more: boolean;
  missed?: number;
}

/** Get one page of a list, ordered by id. So each player appears once, even if ranks change. */
export interface Export {
  board?: string | undefined;
  cursor?: string | null | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
  player?: string | number | bigint | null | undefined;
}

/** Get all the stored data about a player, and nothing about anyone else. */
export interface ExportPlayer {
  player: string | number | bigint;
  cursor?: string | null | undefined;
  reason?: string | null | undefined;
}

/** One exported record. To get the board's order, sort the rows by `order`, as text. */
export interface ExportRow {
  order: string;
  player: string;
  score: number | string;
  subscore: number;
  updated_at: number;
  submits: number;
  name?: string;
  metadata?: unknown;
}

export interface Exported {
  season: string;
  rows: Array<ExportRow>;
  next: string | null;
}

/**
 * A player whom a search has found. `match` says whether the text is their `id`, their whole
 * `name`, or the start of a `word` in it. `entry` is their entry in the ranking that was searched,
 * and `board` their division in a league. Only servers see `banned`, and `alias`, which is set if
 * the text matches another of their names.
 */
export interface FoundPlayer {
  player: string;
  name: string | null;
  match: "id" | "name" | "word";
  entry?: Entry;
  board?: string;
  alias?: string;
  banned?: boolean;
}

export interface FoundPlayers {
  players: Array<FoundPlayer>;
}

/**
 * Get the standings, and one page of the matches, ordered by round. You can ask for only one
 * `round`, or only the matches that are `ready` and not held.
 */
export interface GetBracket {
  bracket: string;
  round?: number | null | undefined;
  ready?: boolean | undefined;
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

/** Get a player's name, their bans, and when they were seen. A stranger is `not_found`. */
export interface GetPlayer {
  player: string | number | bigint;
}

/** Get a player's rating. A player who has not played has the initial rating, and 0 games. */
export interface GetRating {
  pool: string;
  player?: string | number | bigint | null | undefined;
}

/** Get one page of a saved ranking. Ties keep the order that they had when it was saved. */
export interface GetRollup {
  metric: string;
  window?: "all-time" | "daily" | "monthly" | "weekly" | Span | undefined;
  aggregate?: "count" | "latest" | "max" | "min" | "sum" | undefined;
  ties?: "first_event" | "none" | "player" | null | undefined;
  scope?: string | null | undefined;
  now?: number | string | Date | null | undefined;
  limit?: number | undefined;
  offset?: number | undefined;
}

/**
 * Get a token for a new guest player, if `auth.guests` allows it. If you send an earlier guest
 * `token`, even an expired one, the new token is for the same player.
 */
export interface Guest {
  name?: string | null | undefined;
  token?: string | null | undefined;
}

export interface GuestToken {
  token: string;
  player: string;
  expires_at: number;
}

/**
 * List the closed seasons, newest first, or get only `season`. With `archived`, also list the
 * seasons that are older than the board's `keep`.
 */
export interface History {
  board?: string | undefined;
  limit?: number | undefined;
  cursor?: string | null | undefined;
  archived?: boolean | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  player?: string | number | bigint | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
}

/**
 * Submit many scores. The `rows` are rows `start`, `start` + 1 and so on of `source`. Rows that
 * the board has already received are skipped. With `check`, nothing is written, and the answer
 * lists the rows that the board could never accept. With `league` and no `board`, each row goes to
 * its player's division.
 */
export interface Import {
  board?: string | undefined;
  source: string;
  start?: number | undefined;
  rows?: ReadonlyArray<ImportRow> | undefined;
  check?: boolean | undefined;
  season?: string | null | undefined;
  league?: string | null | undefined;
  file?: ImportFile | null | undefined;
  tournament?: string | null | undefined;
  key?: string | null | undefined;
}

/**
 * The file that rows come from, which `import.history` can later recognise. `version` stands for
 * the file's contents, and `rows` counts them. `marks` has a number for each row of this request,
 * by which you can tell that row again. `reading` stands for the way in which the file was read.
 */
export interface ImportFile {
  name: string;
  version: string;
  rows: number;
  marks?: ReadonlyArray<number> | undefined;
  reading?: string | undefined;
}

/** Get the import of a file's `version`, and the last eight of its `name`, newest first. */
export interface ImportHistory {
  name: string;
  version: string;
  board?: string | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
  metric?: string | null | undefined;
  pool?: string | null | undefined;
}

/** Get one page of the rows that a `source` has sent with marks. */
export interface ImportMarks {
  source: string;
  cursor?: string | null | undefined;
  board?: string | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
  metric?: string | null | undefined;
  pool?: string | null | undefined;
}

/** Rate many matches in order, once for each row of `source`, as `import` does for scores. */
export interface ImportMatches {
  pool: string;
  source: string;
  start?: number | undefined;
  rows?: ReadonlyArray<MatchRow> | undefined;
  check?: boolean | undefined;
  file?: ImportFile | null | undefined;
  key?: string | null | undefined;
}

/**
 * Import rows into a metric, like `import`. Each row is an event, and `score` is its value. With
 * `banned`, an admin also imports the events of banned players.
 */
export interface ImportMetric {
  metric: string;
  source: string;
  start?: number | undefined;
  rows?: ReadonlyArray<ImportRow> | undefined;
  check?: boolean | undefined;
  file?: ImportFile | null | undefined;
  banned?: boolean | undefined;
  key?: string | null | undefined;
}

/**
 * One score to import. If the board orders ties by time, `reached_at` is used for that in place of
 * `at`. A `fresh` row counts as if the player had no record on its list. Only an admin may send
 * one.
 */
export interface ImportRow {
  player: string | number | bigint;
  score: number | string | bigint;
  name?: string | null | undefined;
  subscore?: number | undefined;
  metadata?: unknown;
  at?: number | string | Date | null | undefined;
  scope?: string | undefined;
  reached_at?: number | string | Date | null | undefined;
  fresh?: boolean | undefined;
}

/**
 * `done` and `refused` count all rows of the source so far. `refusals` lists only those from this
 * request.
 */
export interface Imported {
  done: number;
  refused: number;
  refusals: Array<Refusal>;
}

/** Add `delta` to a player's score, whatever the board's operator is. */
export interface Increment {
  board?: string | undefined;
  delta: number | string | bigint;
  player?: string | number | bigint | null | undefined;
  name?: string | null | undefined;
  ref?: string | null | undefined;
  at?: number | string | Date | null | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  scopes?: ReadonlyArray<string> | null | undefined;
  skill?: number | null | undefined;
  cohort?: string | null | undefined;
  key?: string | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
}

/** Join a tournament. Joining again changes nothing. */
export interface JoinTournament {
  tournament: string;
  player?: string | number | bigint | null | undefined;
  board?: string | undefined;
  key?: string | null | undefined;
}

export interface LeagueInfo {
  league: string;
  title: string;
  divisions: Array<DivisionInfo>;
  inactive: "relegate" | "stay";
  cron: string | null;
  timezone: string | null;
  public: boolean;
  rewards?: Array<Reward>;
}

/**
 * Get a player's division, rank and zone. A player who is not a member yet is shown in the bottom
 * division.
 */
export interface LeagueMe {
  league: string;
  player?: string | number | bigint | null | undefined;
}

/** How a season ended for a player. `rank` is null if they had no score. */
export interface LeagueResult {
  season: string;
  from: string;
  to: string;
  rank: number | null;
  zone: "promotion" | "relegation" | "stay";
}

export interface Leagues {
  leagues: Array<LeagueInfo>;
}

/** List what admins have done, newest first. With `player`, list only what concerns them. */
export interface ListAudit {
  player?: string | number | bigint | null | undefined;
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

/** List the current bans, ordered by player. With `player`, list only that player's bans. */
export interface ListBans {
  player?: string | number | bigint | null | undefined;
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

/** List the brackets that the caller may read, ordered by name. */
export interface ListBrackets {
  prefix?: string | undefined;
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

/** A player's score on one list, before and after a correction. Null means no record. */
export interface ListChange {
  season: string;
  scope: string;
  before: number | string | null;
  after: number | string | null;
}

export interface ListChanges {
  changes: Array<ListChange>;
}

/** List a webhook's events that are being retried or have failed, oldest first. */
export interface ListDeliveries {
  webhook: string;
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

/** List the tenant's events, oldest first. With `after`, start after the event with that id. */
export interface ListEvents {
  after?: string | null | undefined;
  limit?: number | undefined;
}

/** List the leagues that the caller may read, ordered by name. */
export interface ListLeagues {
}

/** List the metrics that the caller may read, ordered by name. */
export interface ListMetrics {
  prefix?: string | undefined;
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

/** List the moves at the end of a closed `season`, or only those of up to 100 `players`. */
export interface ListMoves {
  league: string;
  season: string;
  players?: ReadonlyArray<string | number | bigint> | null | undefined;
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

/**
 * Names one list of a board. An empty `season` means all time. An empty `scope` means the unscoped
 * list.
 */
export interface ListName {
  season: string;
  scope: string;
}

/** List the pools that the caller may read, ordered by name. */
export interface ListPools {
  prefix?: string | undefined;
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

/** A player's `record` on one list. It is null if the record has been removed. */
export interface ListRecord {
  board: string;
  season: string;
  scope: string;
  player: string;
  record: ExportRow | null;
}

/**
 * List the scopes that have had a score in one season, ordered by name. With `metric`, list the
 * scopes that have had an event.
 */
export interface ListScopes {
  board?: string | undefined;
  season?: string | null | undefined;
  metric?: string | null | undefined;
  prefix?: string | undefined;
  limit?: number | undefined;
  cursor?: string | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
}

/**
 * A player's seat in a tournament's run, or in a `bucket`. `held` is false if it was freed.
 * `bucket_group` says which newcomers may join the bucket.
 */
export interface ListSeat {
  board: string;
  season: string;
  player: string;
  held: boolean;
  bucket?: number;
  bucket_group?: string;
}

/** List a player's recent submissions to all boards or to one `board`, newest first. */
export interface ListSubmissions {
  player: string | number | bigint;
  board?: string | null | undefined;
  limit?: number | undefined;
}

/** List the tournaments that the caller may read, ordered by name. */
export interface ListTournaments {
  prefix?: string | undefined;
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

/** Get the delivery counts of the tenant's events, for each webhook and the `on_event` hook. */
export interface ListWebhooks {
}

/** The mark and the score of each row. For a metric, `events` has the `order` of each event. */
export interface MarkedRows {
  marks: Array<number>;
  scores: Array<number | string | null>;
  events: Array<string>;
  next: string | null;
}

/** One match between two players. The higher score wins, and equal scores are a draw. */
export interface MatchRow {
  player: string | number | bigint;
  opponent: string | number | bigint;
  score: number;
  opponent_score: number;
  at?: number | string | Date | null | undefined;
  name?: string | null | undefined;
  opponent_name?: string | null | undefined;
}

/** A league's member in the current season. `division` is null if they have been removed. */
export interface Member {
  player: string;
  division: string | null;
}

/**
 * A player's place in a league. `zone` says what would happen if the season ended now. `rank` and
 * `total` count the players who have a score in the division, or in the `bucket` if there is one.
 * `ends_at` is 0 for a manual season.
 */
export interface Membership {
  division: string;
  season: string;
  rank: number | null;
  total: number;
  zone: "promotion" | "relegation" | "stay";
  ends_at: number;
  last_result: LeagueResult | null;
  entry: Entry | null;
  bucket?: number;
}

/** Get a player's entry in a window, and up to `radius` entries on each side of it. */
export interface MetricAround {
  metric: string;
  player?: string | number | bigint | null | undefined;
  radius?: number | undefined;
  window?: "all-time" | "daily" | "monthly" | "weekly" | Span | undefined;
  aggregate?: "count" | "latest" | "max" | "min" | "sum" | undefined;
  ties?: "first_event" | "none" | "player" | null | undefined;
  scope?: string | null | undefined;
  now?: number | string | Date | null | undefined;
}

export interface MetricCatalog {
  metrics: Array<MetricInfo>;
  next?: string;
}

export interface MetricInfo {
  metric: string;
  title: string;
  windows: Array<"all-time" | "daily" | "monthly" | "weekly">;
  aggregates: Array<"count" | "latest" | "max" | "min" | "sum">;
  order: "asc" | "desc";
  ties: "first_event" | "none" | "player";
  timezone: string;
  public: boolean;
}

export interface MetricNeighbours {
  entries: Array<Entry>;
  rank: number | null;
  total: number;
  start: number | null;
  end: number | null;
}

/** One page of a window's ranking. `start` and `end` are null for all time. */
export interface MetricPage {
  entries: Array<Entry>;
  total: number;
  start: number | null;
  end: number | null;
}

/** Get one player's entry in a window. It is null if they have no event there. */
export interface MetricRank {
  metric: string;
  player?: string | number | bigint | null | undefined;
  window?: "all-time" | "daily" | "monthly" | "weekly" | Span | undefined;
  aggregate?: "count" | "latest" | "max" | "min" | "sum" | undefined;
  ties?: "first_event" | "none" | "player" | null | undefined;
  scope?: string | null | undefined;
  now?: number | string | Date | null | undefined;
}

export interface MetricStanding {
  entry: Entry | null;
  total: number;
  percentile: number | null;
  start: number | null;
  end: number | null;
}

/** Get one page of a window's ranking. A window such as "daily" is the one containing `now`. */
export interface MetricTop {
  metric: string;
  window?: "all-time" | "daily" | "monthly" | "weekly" | Span | undefined;
  aggregate?: "count" | "latest" | "max" | "min" | "sum" | undefined;
  ties?: "first_event" | "none" | "player" | null | undefined;
  scope?: string | null | undefined;
  now?: number | string | Date | null | undefined;
  limit?: number | undefined;
  offset?: number | undefined;
}

export interface Move {
  player: string;
  from: string;
  to: string;
}

/**
 * One page of the promotions and relegations at the end of `season`. They are ordered by division,
 * then bucket, then rank. In a preview of one division, `inactive` counts its members who have no
 * score.
 */
export interface Moves {
  season: string;
  moves: Array<Move>;
  next: string | null;
  next_season?: string;
  inactive?: number;
}

/** Get a player's own registration, match and result in a bracket. */
export interface MyBracket {
  bracket: string;
  player?: string | number | bigint | null | undefined;
}

/**
 * The entries around a player. `truncated` means that some metadata was left out because of its
 * size.
 */
export interface Neighbours {
  season: string;
  entries: Array<Entry>;
  rank: number | null;
  total: number;
  truncated?: boolean;
  bucket?: number;
}

/**
 * One node, as the node that answers sees it. It owns `partitions` of the 64 partitions. `load` is
 * their total weight. `large` counts those that need a standby, and `cold` those of them whose
 * standby is not warm.
 */
export interface NodeStatus {
  address: string;
  state: "leaving" | "serving" | "starting";
  partitions: number;
  reachable: boolean;
  self: boolean;
  load?: number;
  large?: number;
  cold?: number;
}

/**
 * A player's own state in a bracket. The fields from `match` to `held` are as in `OwnMatch`. They
 * describe the match that the player must play now, or otherwise the latest match that they have
 * reached. `last` is the latest match that they have played, and `rank` is their final rank.
 */
export interface OwnBracket {
  bracket: string;
  phase: "cancelled" | "check_in" | "finished" | "paused" | "registration" | "running" | "sealed" | "settled" | "upcoming";
  registered: boolean;
  checked_in: boolean;
  no_show: boolean;
  seed: number | null;
  rank: number | null;
  last: OwnMatch | null;
  match: string | null;
  round: number | null;
  status: "bye" | "done" | "pending" | "ready" | "void" | null;
  opponent: string | null;
  opponent_name: string | null;
  room: string | null;
  scores: Array<number> | null;
  result: "bye" | "draw" | "loss" | "win" | null;
  disputed: boolean;
  held?: boolean;
}

/** A match as one of its players sees it. Their own score comes first. */
export interface OwnMatch {
  match?: string;
  round?: number;
  status?: "bye" | "done" | "pending" | "ready" | "void";
  opponent?: string;
  opponent_name?: string;
  room?: string;
  scores?: Array<number>;
  result?: "bye" | "draw" | "loss" | "win";
  disputed?: boolean;
  held?: boolean;
}

/**
 * One page of a ranking. `truncated` means that it has fewer entries than you asked for, because
 * it reached the size limit in bytes.
 */
export interface Page {
  season: string;
  entries: Array<Entry>;
  total: number;
  next: string | null;
  truncated?: boolean;
  bucket?: number;
}

/**
 * How far the import of a `source` has come. `rows` is the size of its file. `marked` counts the
 * rows that have marks. `is_same` means that it came from the version that you asked about.
 * `is_traced` means that `metric.delete` can find all its events.
 */
export interface PastImport {
  source: string;
  done: number;
  refused: number;
  rows: number;
  marked: number;
  is_same: boolean;
  is_traced: boolean;
  reading: string;
}

/** If `imports` is empty, `unnamed` has the sources that came with no `file`, up to 1,000. */
export interface PastImports {
  imports: Array<PastImport>;
  unnamed: Array<PastImport>;
}

/** List the matches that are prepared and not yet applied, ordered by id. */
export interface PendingMatches {
  pool: string;
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

export interface Placement {
  board: string;
  season: string;
  scope: string;
  entry: Entry;
  total: number;
  banned?: boolean;
}

export interface Placements {
  records: Array<Placement>;
  next: string | null;
}

/**
 * One page of a player's data. `data` has a list of objects for each kind of data, such as
 * `records`. Further pages add to those lists. `known` is false if nobody with that id has played
 * in the tenant, so the id may be mistyped.
 */
export interface PlayerData {
  player: string;
  erased: boolean;
  data: { [key: string]: Array<{ [key: string]: unknown }> };
  next: string | null;
  known?: boolean;
}

/** `placed` means that the player has played the pool's `placement_games`, and at least one. */
export interface PlayerRating {
  rating: number;
  games: number;
  deviation?: number;
  volatility?: number;
  mu?: number;
  sigma?: number;
  player: string;
  placed: boolean;
  played_at?: number;
  name?: string;
}

/**
 * Get a player's entry on every list of the boards whose names start with `prefix`. With `banned`,
 * a server also gets the entries that a ban hides, as for `rank`.
 */
export interface PlayerRecords {
  player?: string | number | bigint | null | undefined;
  prefix?: string | undefined;
  limit?: number | undefined;
  cursor?: string | null | undefined;
  banned?: boolean | undefined;
}

/** Get the match or room ids that were sent with a player's scores on one list. */
export interface PlayerRefs {
  board?: string | undefined;
  player?: string | number | bigint | null | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
}

export interface PoolInfo {
  pool: string;
  title: string;
  algorithm: "elo" | "glicko2" | "openskill";
  initial: Rating;
  options: { [key: string]: number };
  placement_games: number;
  public: boolean;
  board?: string;
}

export interface Pools {
  pools: Array<PoolInfo>;
  next?: string;
}

/** Store who plays a match, and its `ranks` if they are known. No rating changes yet. */
export interface PrepareMatch {
  pool: string;
  match: string | number | bigint;
  teams: ReadonlyArray<ReadonlyArray<string | number | bigint | Teammate>>;
  ranks?: ReadonlyArray<number> | null | undefined;
  key?: string | null | undefined;
}

/** A match from `rating.prepare`. `applied` means that it has been rated. */
export interface PreparedMatch {
  match: string;
  at: number;
  teams: Array<Array<Teammate>>;
  ranks?: Array<number>;
  applied?: boolean;
}

export interface PreparedMatches {
  matches: Array<PreparedMatch>;
  next: string | null;
}

/** List the moves that would happen if the season ended now, in all or in one `division`. */
export interface PreviewLeague {
  league: string;
  limit?: number | undefined;
  cursor?: string | null | undefined;
  division?: string | null | undefined;
}

/** List what `record.set` would change, or without a `score`, what `record.delete` would. */
export interface PreviewRecord {
  board?: string | undefined;
  player?: string | number | bigint | null | undefined;
  score?: number | string | bigint | null | undefined;
  subscore?: number | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
  only?: boolean | undefined;
}

/**
 * Who a player is. `aliases` are their other names that some list still shows. `name_locked` means
 * that an admin has set the name. `last_seen` can be up to an hour before their latest score. Both
 * times are null if the player has been banned or renamed, but has never played.
 */
export interface Profile {
  player: string;
  name: string | null;
  bans: Array<Ban>;
  first_seen: number | null;
  last_seen: number | null;
  aliases?: Array<string>;
  name_locked?: boolean;
}

/**
 * `waiting` counts the requests that wait for their turn or for their commit. `longest` is the
 * highest such count for one board or other target.
 */
export interface Queues {
  waiting: number;
  longest: number;
}

/**
 * Get one player's entry. It is null if they have no score. With `banned`, a server also gets the
 * entry that a ban hides, at the global rank that it would have.
 */
export interface Rank {
  board?: string | undefined;
  player?: string | number | bigint | null | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  within?: "bucket" | "global" | null | undefined;
  banned?: boolean | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
}

/**
 * Rate a match, once. `ranks` has one number for each team. Rank 1 wins, and equal ranks are a
 * draw.
 */
export interface RateMatch {
  pool: string;
  match: string | number | bigint;
  teams: ReadonlyArray<ReadonlyArray<string | number | bigint | Teammate>>;
  ranks: ReadonlyArray<number>;
  key?: string | null | undefined;
}

export interface RatedMatch {
  match: string;
  at: number;
  teams: Array<Array<RatedPlayer>>;
  ranks: Array<number>;
}

export interface RatedPlayer {
  player: string;
  weight: number;
  before: Rating;
  after: Rating;
}

/**
 * A skill rating. Glicko-2 also has `deviation` and `volatility`. `openskill` also has `mu` and
 * `sigma`, and its `rating` is mu - z * sigma.
 */
export interface Rating {
  rating: number;
  games: number;
  deviation?: number;
  volatility?: number;
  mu?: number;
  sigma?: number;
}

/** How a match changed a rating. Without `match`, it is decay, or an admin has set it. */
export interface RatingChange {
  at: number;
  before: Rating;
  after: Rating;
  match?: string;
  rank?: number;
  weight?: number;
}

export interface RatingChanges {
  history: Array<RatingChange>;
  next: string | null;
}

/** List the changes of a player's rating, newest first. Players can read only their own. */
export interface RatingHistory {
  pool: string;
  player?: string | number | bigint | null | undefined;
  limit?: number | undefined;
  cursor?: string | null | undefined;
}

/** One rating to import. Its fields are those of `rating.set`. */
export interface RatingRow {
  player: string | number | bigint;
  rating?: number | null | undefined;
  deviation?: number | null | undefined;
  volatility?: number | null | undefined;
  mu?: number | null | undefined;
  sigma?: number | null | undefined;
  games?: number | null | undefined;
  played_at?: number | string | Date | null | undefined;
  name?: string | null | undefined;
}

/** Store one event, and add it to each live window that contains its time. */
export interface RecordMetric {
  metric: string;
  player: string | number | bigint;
  value: number;
  name?: string | null | undefined;
  at?: number | string | Date | null | undefined;
  scope?: string | null | undefined;
  scopes?: ReadonlyArray<string> | null | undefined;
  key?: string | null | undefined;
}

export interface Recorded {
  at: number;
}

/**
 * Send one `event` again now, even if it was delivered. Without `event`, send all the events that
 * are being retried or have failed. This also ends the webhook's pause.
 */
export interface Redeliver {
  webhook: string;
  event?: string | null | undefined;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/** `more` means that more failed events remain. Call again when these have been delivered. */
export interface Redelivering {
  count: number;
  more?: boolean;
}

/** One accepted write, as it was sent. */
export interface Referenced {
  ref: string | null;
  score: number | string;
  subscore: number;
  at: number;
}

export interface Refusal {
  row: number;
  code: string;
  message: string;
}

/** Register a player for a bracket. Registering again changes nothing. */
export interface Register {
  bracket: string;
  player?: string | number | bigint | null | undefined;
  name?: string | null | undefined;
  key?: string | null | undefined;
}

export interface Registration {
  bracket: string;
  player: string;
  registered: boolean;
  checked_in: boolean;
}

/**
 * Make every node read its config file again, and apply all of it or none. Send it with the root
 * key to any one node. A config that is refused gives `conflict`.
 */
export interface ReloadConfig {
}

/**
 * `needs_restart` names the settings that differ in the file, and still have their old values.
 * `nodes` has the address of each node that has read its file.
 */
export interface Reloaded {
  changes: Array<ConfigChange>;
  needs_restart: Array<string>;
  nodes: Array<string>;
}

/** Remove a player and their scores of this season from a league. Closed seasons stay. */
export interface RemoveMember {
  league: string;
  player: string | number | bigint;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/**
 * `removed` is false if the player had no record and no seat there. `changed` names every list
 * that changed.
 */
export interface Removed {
  season: string;
  removed: boolean;
  changed?: Array<ListName>;
}

/**
 * Change a player's name everywhere, and lock it against later writes. A `name` of null unlocks
 * it.
 */
export interface RenamePlayer {
  player: string | number | bigint;
  name: string | null;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/** A result as it was reported. */
export interface Report {
  winner: string | null;
  scores: Array<number> | null;
  draw?: boolean;
  forfeit?: Array<string>;
}

/**
 * Report the result of a match, once. The match must be ready, except in a round robin. Name it by
 * `match`, or by its `players` with the home side first. A list of `scores` is then in the order
 * of those players. If you send only `scores`, the better score wins. If you send the match's
 * `request`, the report is refused when a correction has changed the players.
 */
export interface ReportMatch {
  bracket: string;
  match?: string | null | undefined;
  winner?: string | number | bigint | null | undefined;
  scores?: ReadonlyArray<number> | { [key: string]: number } | null | undefined;
  draw?: boolean | undefined;
  forfeit?: boolean | string | number | ReadonlyArray<string | number | bigint> | null | undefined;
  request?: string | null | undefined;
  reason?: string | null | undefined;
  players?: ReadonlyArray<string | number | bigint> | null | undefined;
  key?: string | null | undefined;
}

/**
 * Remove a board's scores in every season and scope, and its history. Its settings and bans stay.
 * Seasons that have ended are closed first, and their rewards are granted.
 */
export interface ResetBoard {
  board: string;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/**
 * End the disputes of a match. If you send a result, as for `bracket.report`, this also corrects
 * the match. If that result has no `scores`, the match keeps its scores as long as they agree with
 * the result.
 */
export interface ResolveMatch {
  bracket: string;
  match: string;
  winner?: string | number | bigint | null | undefined;
  scores?: ReadonlyArray<number> | { [key: string]: number } | null | undefined;
  draw?: boolean | undefined;
  forfeit?: boolean | string | number | ReadonlyArray<string | number | bigint> | null | undefined;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/**
 * Put records on the lists of one season as they are, once for each row of `source`. No operator,
 * score bound, hook or ban applies, and no other list changes. A player who has a record, also in
 * another division of the league, keeps it unless you send `overwrite`. With `catch_up`, a row
 * also replaces a record that is still as an earlier `catch_up` left it. A season that is
 * `closed`, or whose end has passed, gets its summaries, but no event and no rewards. Restore such
 * seasons in order, before the board has closed a later one. Without `season`, `ends_at` chooses
 * the schedule's season.
 */
export interface Restore {
  board?: string | undefined;
  source: string;
  start?: number | undefined;
  rows?: ReadonlyArray<RestoreRow> | undefined;
  check?: boolean | undefined;
  season?: string | null | undefined;
  starts_at?: number | string | Date | null | undefined;
  ends_at?: number | string | Date | null | undefined;
  closed?: boolean | undefined;
  overwrite?: boolean | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
  catch_up?: boolean | undefined;
  key?: string | null | undefined;
}

/** Set many ratings, once for each row of `source`, as `import` does for scores. */
export interface RestoreRatings {
  pool: string;
  source: string;
  start?: number | undefined;
  rows?: ReadonlyArray<RatingRow> | undefined;
  check?: boolean | undefined;
  key?: string | null | undefined;
}

/**
 * One record to restore. Without `score`, the player only gets their seat, or their place in a
 * league. `board` is their division. `bucket` and `bucket_group` are as in a snapshot. With
 * `remove`, the player is taken off the list.
 */
export interface RestoreRow {
  player: string | number | bigint;
  score?: number | string | bigint | null | undefined;
  name?: string | null | undefined;
  subscore?: number | undefined;
  metadata?: unknown;
  updated_at?: number | string | Date | null | undefined;
  submits?: number | undefined;
  scope?: string | undefined;
  reached_at?: number | string | Date | null | undefined;
  board?: string | undefined;
  bucket?: number | null | undefined;
  bucket_group?: string | undefined;
  remove?: boolean | undefined;
}

/** `kept` counts this request's rows that were skipped because the player has a record. */
export interface Restored {
  done: number;
  refused: number;
  refusals: Array<Refusal>;
  season?: string;
  kept?: number;
}

/**
 * A reward tier. It covers the ranks from the first number in `ranks` to the second, or the best
 * `top_percent` of the players, rounded up.
 */
export interface Reward {
  payload: unknown;
  ranks?: Array<number>;
  top_percent?: number;
}

/**
 * Close the season `expected`, and move the members between divisions. If that season is already
 * closed, the answer has the same moves again.
 */
export interface RollLeague {
  league: string;
  expected: string;
  limit?: number | undefined;
  cursor?: string | null | undefined;
  reason?: string | null | undefined;
  key?: string | null | undefined;
}

/**
 * End the current season now, if it is the season `expected`. The next season lasts until the
 * schedule's next change. The season ends in every scope, so `season` and `scope` may name only
 * the current, unscoped list.
 */
export interface RollSeason {
  board: string;
  expected: string;
  reason?: string | null | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  key?: string | null | undefined;
}

/** Save a copy of a window's whole ranking. It replaces any earlier copy of that ranking. */
export interface RollUpMetric {
  metric: string;
  window?: "all-time" | "daily" | "monthly" | "weekly" | Span | undefined;
  aggregate?: "count" | "latest" | "max" | "min" | "sum" | undefined;
  ties?: "first_event" | "none" | "player" | null | undefined;
  scope?: string | null | undefined;
  now?: number | string | Date | null | undefined;
  key?: string | null | undefined;
}

/** `closed` is the season that ended. The other fields describe the season that has begun. */
export interface Rolled {
  closed: string;
  season: string;
  starts_at: number;
  ends_at: number;
}

export interface RolledUp {
  total: number;
  start: number | null;
  end: number | null;
  rolled_up_at: number;
}

export interface RollupPage {
  entries: Array<Entry>;
  total: number;
  start: number | null;
  end: number | null;
  rolled_up_at: number;
}

export interface Scopes {
  scopes: Array<string>;
  next?: string;
}

/** Show the running score of a match that is open for a result. This decides nothing. */
export interface ScoreMatch {
  bracket: string;
  match: string;
  scores: ReadonlyArray<number> | { [key: string]: number };
  request?: string | null | undefined;
  key?: string | null | undefined;
}

/** Close the registration and start the bracket now, whatever its times are. */
export interface SealBracket {
  bracket: string;
  reason?: string | null | undefined;
  key?: string | null | undefined;
}

/**
 * Find players by their id, or by the start of any word of their name. Case and accents do not
 * matter. An exact id comes first, then exact names, then the rest. Name a ranking as for `top` or
 * `metric.top`, or by its `pool`. A `league` without `board` means all its divisions. Servers
 * search the whole tenant, and need no ranking. Everyone else finds only the players on the
 * ranking.
 */
export interface SearchPlayers {
  text: string;
  board?: string | undefined;
  limit?: number | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
  metric?: string | null | undefined;
  pool?: string | null | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  window?: "all-time" | "daily" | "monthly" | "weekly" | Span | undefined;
  aggregate?: "count" | "latest" | "max" | "min" | "sum" | undefined;
  ties?: "first_event" | "none" | "player" | null | undefined;
  now?: number | string | Date | null | undefined;
}

/** Get the current season, or the one that you name. All scopes of a board share seasons. */
export interface Season {
  board?: string | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
}

/**
 * One season. `ends_at` is the first instant after it. A time that does not exist, or is not known
 * yet, is 0. `bucket_size` and `rewards` belong to this season, and may differ from the board's
 * current settings. `closing` lists the board's seasons that have ended but are not closed yet,
 * newest first. `history` lacks them during their `grace`.
 */
export interface SeasonInfo {
  season: string;
  starts_at: number;
  ends_at: number;
  bucket_size?: number;
  rewards?: Array<Reward>;
  closing?: Array<string>;
}

/** A time is null if the season has none. `number` orders the closed seasons. */
export interface SeasonState {
  season: string;
  starts_at: number | null;
  ends_at: number | null;
  number?: number;
  current?: boolean;
}

export interface Seed {
  player: string | number | bigint;
  skill?: number | null | undefined;
  cohort?: string | null | undefined;
}

/**
 * Put players into new buckets, in the given order. This opens as few buckets as possible, with
 * even sizes. With `league` and no `board`, each player is seated in their own division.
 */
export interface SeedBuckets {
  board?: string | undefined;
  players: ReadonlyArray<string | number | bigint | Seed>;
  season?: string | null | undefined;
  league?: string | null | undefined;
  key?: string | null | undefined;
}

/** `buckets` has the size of each new bucket. `skipped` counts the players who needed no seat. */
export interface Seeded {
  season: string;
  buckets: Array<number>;
  skipped: number;
}

/**
 * The entries of some players. `truncated` means that some metadata, or the players beyond the
 * limit, were left out.
 */
export interface Selection {
  season: string;
  entries: Array<Entry>;
  total: number;
  truncated?: boolean;
}

/**
 * Move the test clock of a server that was started with `--clock`. The answer waits until the
 * seasons that have now ended are closed, for up to 5 seconds.
 */
export interface SetClock {
  now: number | string | Date;
}

/**
 * Set a player's rating, for example to one from another system. A number that you leave out stays
 * as it is. In an `openskill` pool, give `mu` or `rating`. By default, a new player gets just
 * enough `games` to be placed, and `played_at` is now.
 */
export interface SetRating {
  pool: string;
  player: string | number | bigint;
  rating?: number | null | undefined;
  deviation?: number | null | undefined;
  volatility?: number | null | undefined;
  mu?: number | null | undefined;
  sigma?: number | null | undefined;
  games?: number | null | undefined;
  played_at?: number | string | Date | null | undefined;
  name?: string | null | undefined;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/**
 * Set a player's score on a list, ignoring the operator, score bounds and deadlines. Unless `only`
 * is true, this also corrects the other lists that got the same writes.
 */
export interface SetRecord {
  board?: string | undefined;
  score: number | string | bigint;
  player?: string | number | bigint | null | undefined;
  name?: string | null | undefined;
  subscore?: number | undefined;
  metadata?: unknown;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
  only?: boolean | undefined;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/**
 * Make the results of a finished bracket final. `request` is the id from the event that asked for
 * this. `ref` is an id of your own, such as that of a payment.
 */
export interface SettleBracket {
  bracket: string;
  request?: string | null | undefined;
  ref?: string | null | undefined;
  reason?: string | null | undefined;
  key?: string | null | undefined;
}

export interface Settlement {
  bracket: string;
  champion: string | null;
  settled_at: number;
  ref?: string;
}

/**
 * Read all of a board, tournament, league, metric or pool, with its banned players. Together, the
 * pages show one instant, even while scores arrive. Ask for each `next` page within a minute, with
 * the same fields. With `one_list`, read only the list of `season` and `scope`. The answer is
 * `conflict` if data is deleted meanwhile. Start again then.
 */
export interface Snapshot {
  board?: string | undefined;
  cursor?: string | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
  metric?: string | null | undefined;
  pool?: string | null | undefined;
  one_list?: boolean | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
}

/**
 * One page of a snapshot. An item replaces an earlier one about the same thing. For a snapshot of
 * one list, `other_lists` counts the lists that were left out.
 */
export interface SnapshotPage {
  next: string | null;
  records?: Array<ListRecord>;
  seats?: Array<ListSeat>;
  members?: Array<Member>;
  events?: Array<StoredEvent>;
  ratings?: Array<PlayerRating>;
  seasons?: Array<SeasonState>;
  bans?: Array<BanInForce>;
  other_lists?: number;
}

/**
 * A range of time that includes `start`, and does not include `end`. Either may be a date, such as
 * "2027-01-04". That whole day is then included, in the metric's time zone.
 */
export interface Span {
  start: number | string | Date;
  end: number | string | Date;
}

/**
 * One player's position. `percentile` is the share of the players who are not ahead of them.
 * `banned` means that a ban hides the entry from everyone else.
 */
export interface Standing {
  season: string;
  entry: Entry | null;
  total: number;
  percentile: number | null;
  bucket?: number;
  banned?: boolean;
}

/**
 * Get the server's settings and health. The counts are since it started. With `brief`, the fields
 * from `queues` to `limits` are null, and the op is cheap enough to poll. Fields that describe the
 * inside of the server may change in a later release. See docs/compatibility.md.
 */
export interface Status {
  brief?: boolean | undefined;
}

/** An event in one scope of a metric. Sorting by `order`, as text, gives the order of time. */
export interface StoredEvent {
  order: string;
  scope: string;
  player: string;
  value: number;
  at: number;
  name?: string;
}

export interface Submissions {
  submissions: Array<Submitting>;
}

/** Send a score. The board's operator decides how it changes the player's record. */
export interface Submit {
  board?: string | undefined;
  score: number | string | bigint;
  player?: string | number | bigint | null | undefined;
  name?: string | null | undefined;
  subscore?: number | undefined;
  metadata?: unknown;
  ref?: string | null | undefined;
  at?: number | string | Date | null | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  scopes?: ReadonlyArray<string> | null | undefined;
  skill?: number | null | undefined;
  cohort?: string | null | undefined;
  key?: string | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
}

/**
 * The player's score and rank after a write. If the write had `scopes`, `lists` has this result
 * for each list. If there is a `bucket`, the ranks and the total are those in the bucket, and
 * `global_rank` is the rank on the whole list. For `record.set`, `changed` names every list that
 * changed.
 */
export interface Submitted {
  season: string;
  score: number | string;
  rank: number;
  previous_rank: number | null;
  total: number;
  improved: boolean;
  subscore?: number;
  replaced_metadata?: unknown;
  bucket?: number;
  global_rank?: number;
  scope?: string;
  lists?: Array<Submitted>;
  changed?: Array<ListName>;
}

/** One accepted write, as it was sent. */
export interface Submitting {
  board: string;
  season: string;
  scope: string;
  ref: string | null;
  score: number | string;
  subscore: number;
  at: number;
  tournament?: string;
}

/**
 * Get the entries of some `players`, such as friends. They come in rank order, with their global
 * ranks. Players without a score are left out.
 */
export interface Subset {
  board?: string | undefined;
  players: ReadonlyArray<string | number | bigint>;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  player?: string | number | bigint | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
}

export interface Summaries {
  seasons: Array<Summary>;
  next?: string;
}

/**
 * The result of a list when its season closed. `total` counts all the players who took part.
 * `truncated` means that some metadata was left out because of its size.
 */
export interface Summary {
  season: string;
  starts_at: number;
  ends_at: number;
  total: number;
  entries: Array<Entry>;
  truncated?: boolean;
  archived?: boolean;
}

/**
 * The points for each outcome in a round robin or a Swiss. By default, a `bye` equals a win in a
 * Swiss, and gives nothing in a round robin.
 */
export interface TablePoints {
  win?: number | undefined;
  draw?: number | undefined;
  loss?: number | undefined;
  bye?: number | null | undefined;
}

/** A player in a team. `weight` is the share of the match that they played, from 0 to 1. */
export interface Teammate {
  player: string | number;
  weight?: number;
  name?: string;
}

export interface Time {
  now: number;
}

/**
 * Get one page of a ranking. It starts at the top, at `offset`, or at a `cursor`, which is the
 * `next` of the previous page.
 */
export interface Top {
  board?: string | undefined;
  limit?: number | undefined;
  offset?: number | undefined;
  cursor?: string | null | undefined;
  season?: string | null | undefined;
  scope?: string | null | undefined;
  within?: "bucket" | "global" | null | undefined;
  player?: string | number | bigint | null | undefined;
  tournament?: string | null | undefined;
  league?: string | null | undefined;
}

/**
 * A tournament's settings. `attempts` is null if there is no limit. With `cron`, `starts_at` and
 * `ends_at` limit the whole series.
 */
export interface TournamentInfo {
  tournament: string;
  board: string;
  title: string;
  starts_at: number | null;
  ends_at: number | null;
  max_entries: number;
  attempts: number | null;
  join_required: boolean;
  public: boolean;
  cron?: string;
  timezone?: string;
  duration_ms?: number;
  rewards?: Array<Reward>;
}

/**
 * The state of one run of a tournament. `season` is the key of this run. `entrants` counts the
 * players who have joined, and `total` counts those who have a score. If the request is about a
 * player, `joined`, `attempts_left` and `entry` are theirs. `attempts_left` is null if there is no
 * limit. The fields from `format` on are the rules that it took from its board.
 */
export interface TournamentState {
  tournament: string;
  board: string;
  title: string;
  season: string;
  phase: "closed" | "open" | "upcoming";
  starts_at: number;
  ends_at: number;
  entrants: number;
  total: number;
  max_entries: number;
  attempts: number | null;
  join_required: boolean;
  joined: boolean;
  attempts_left: number | null;
  entry: Entry | null;
  next_starts_at?: number;
  format?: "points" | "time_ms";
  ranks?: "competition" | "dense" | "ordinal";
  order?: "asc" | "desc";
  operator?: "best" | "decrement" | "increment" | "set";
  score?: "float" | "int64";
  subscore_order?: "asc" | "desc";
  ties?: "earliest" | "latest" | "player";
}

/** Get the state of the latest run that has begun, or otherwise of the first run. */
export interface TournamentStatus {
  tournament: string;
  player?: string | number | bigint | null | undefined;
  board?: string | undefined;
}

export interface Tournaments {
  tournaments: Array<TournamentInfo>;
  next?: string;
}

/**
 * The counts of requests, writes and errors on the server that answers, with all its workers.
 * `requests` includes the writes, and does not include `status`. `latency_counts` says how many
 * timed requests took up to each of the bounds, and its last number counts those that took longer.
 * The server times one request in 64, and the next 256 requests after each `status`.
 */
export interface Traffic {
  requests: number;
  writes: number;
  errors: number;
  latency_bounds_ms: Array<number>;
  latency_counts: Array<number>;
}

/** `ref` belongs to the player's current score. `recent` lists their writes, newest first. */
export interface Trail {
  season: string;
  ref: string | null;
  recent: Array<Referenced>;
}

/** End a player's ban from one `board`, or otherwise all their bans. Their scores come back. */
export interface UnbanPlayer {
  player: string | number | bigint;
  board?: string | null | undefined;
  key?: string | null | undefined;
  reason?: string | null | undefined;
}

/** `lifted` counts the bans that were ended. `known` means the same as for `player.ban`. */
export interface Unbanned {
  lifted: number;
  known?: boolean;
}

/**
 * The state of the server. Only the root key gets `cpu_s` and the fields after it, and its counts
 * include all tenants. With several servers, the counts are those of the one that answers, with
 * all its workers. `boards` is the first page of the op `boards`, or null while the store cannot
 * be read. `stall_ms` is the longest time that the event loop was blocked since the last `status`,
 * if that was within 10 seconds. `journal_bytes` is the size of the journal that no checkpoint has
 * processed yet.
 */
export interface Vitals {
  version: string;
  uptime_s: number;
  read_only: boolean;
  actors: number;
  queues?: Queues | null;
  websockets?: number | null;
  boards?: Catalog | null;
  settings?: { [key: string]: unknown } | null;
  hooks?: Array<string> | null;
  limits?: { [key: string]: unknown } | null;
  traffic?: Traffic | null;
  durability?: "relaxed" | "strict";
  risks?: Array<string> | null;
  speedups?: boolean;
  cpu_s?: number;
  memory_bytes?: number;
  stall_ms?: number;
  views?: number;
  commits?: number;
  checkpoints?: number;
  journal_bytes?: number;
  nodes?: Array<NodeStatus> | null;
}

/**
 * The counts of one webhook's events. The `waiting` events have not been looked at yet, and may be
 * of any type. The `expired` events were removed from the log before they could be delivered.
 * `gone` means that the webhook answered 410, and gets nothing until `webhook.redeliver`. If it
 * asked the server to wait, it gets nothing before `paused_until`.
 */
export interface WebhookInfo {
  webhook: string;
  types: Array<string>;
  delivered: number;
  waiting: number;
  retrying: number;
  failed: number;
  expired: number;
  gone?: boolean;
  paused_until?: number;
}

export interface Webhooks {
  webhooks: Array<WebhookInfo>;
}

/** Cancel a player's registration, before the bracket is sealed. */
export interface Withdraw {
  bracket: string;
  player?: string | number | bigint | null | undefined;
  key?: string | null | undefined;
}
