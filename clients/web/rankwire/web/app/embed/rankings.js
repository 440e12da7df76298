// The embedded views that show the head of a ranking.

import { html } from "../ui/html.js";
import { Leaders } from "../ui/leaders.js";
import { useBoard, useLeague, useMetric } from "../ui/listed.js";
import { useLive } from "../ui/live.js";
import { runOf, seasonTiming } from "../ui/phase.js";
import { seasonField, useOpeningDivision, useRows } from "../ui/rows.js";
import { Frame } from "./frame.js";

/** @import { Top } from "../../js/types.js" */
/** @import { Live } from "../ui/live.js" */
/** @import { Timing } from "../ui/phase.js" */
/** @import { Which } from "../ui/rows.js" */

/** @typedef {{ options: Record<string, string>, limit: number }} Props */

/** @param {Props} props */
export function BoardEmbed(props) {
  const { board = "", season, scope } = props.options;
  const which = { board, scope, season: seasonField(season) };
  const about = useBoard(board);
  return html`<${Head} ...${props} which=${which} about=${about} ...${useSeasonState(which)} />`;
}

/** @param {Props} props */
export function LeagueEmbed(props) {
  const { league = "", board: named, scope } = props.options;
  const season = seasonField(props.options.season);
  const info = useLeague(league);
  const opening = useOpeningDivision(named ? undefined : info.data, season);
  const board = named ?? opening.data;
  const which = board ? { league, board, scope, season } : null;
  const division = info.data?.divisions.find((each) => each.division === board);
  // The division of a past season may have left the league since.
  const about = {
    ...info,
    data: info.data && (division ?? { title: board }),
    error: info.error ?? opening.error,
  };
  return html`<${Head} ...${props} which=${which} about=${about} ...${useSeasonState(which)} />`;
}

/** @param {Props} props */
export function TournamentEmbed(props) {
  const { tournament = "", season, scope } = props.options;
  const which = { tournament, scope, season: seasonField(season) };
  const about = useLive("tournament.status", { tournament });
  const { phase, timing } = about.data ? runOf(about.data, which.season) : {};
  return html`<${Head} ...${props} ...${{ which, about, phase, timing }} />`;
}

/** @param {Props} props */
export function MetricEmbed(props) {
  const { metric = "", window, aggregate, scope } = props.options;
  const which = { metric, window, aggregate, scope };
  return html`<${Head} ...${props} which=${which} about=${useMetric(metric)} />`;
}

/**
 * @param {Props & {
 *   which: Which | null,
 *   about: Live<{ title: string, format?: string }>,
 *   phase?: string,
 *   timing?: Timing,
 * }} props
 */
function Head({ options: { heading, player }, limit, which, about, phase, timing }) {
  const rows = useRows(which, { limit });
  const { title, format } = about.data ?? {};
  const look = { label: heading ?? title, format, player };
  return html`
    <${Frame} lives=${[rows, about]} ...${{ title, phase, timing }}>
      <${Leaders} rows=${rows.data} look=${look} />
    <//>`;
}

/**
 * When a season ends, and whether it has. A list without seasons has neither.
 * @param {Top | null} which
 */
function useSeasonState(which) {
  const { board, league, season } = which ?? {};
  const shown = useLive("season", which && { board, league, season }).data;
  const current = useLive("season", season ? { board, league } : null).data;
  const hasBegun = shown && shown.starts_at <= Date.now();
  const isOver = hasBegun && current && current.season !== shown.season;
  return { phase: isOver ? "closed" : undefined, timing: seasonTiming(shown, Boolean(isOver)) };
}
