/** How far the clocks of two of Waybill's own processes may differ. */
export const SKEW_MS = 2000;

export interface Timing {
  intervalMs: number;
  offlineAfterMs: number;
}

/** What the probes through one report queue have shown. */
export interface ProbeRecord {
  /** They have come back without a break since then. */
  sinceMs: number;
  /** When the latest one set out. What was queued or reported before then has been through. */
  horizonMs: number;
  /** The same for each gateway that is taken to be listening. A report reaches only one of them. */
  gateways?: Record<string, number>;
  /** The end of the latest break that was so long that queued reports may have been dead-lettered. */
  longBreakMs?: number;
}

export interface Trust extends Omit<ProbeRecord, 'gateways'> {
  /** The horizon of the gateway that is furthest behind. A verdict must wait for it. */
  slowestMs: number;
  /** Our side has worked for long enough, and up to now, that silence can be laid at the machine's door. */
  isSound: boolean;
}

const toleranceMs = ({ intervalMs, offlineAfterMs }: Timing) => Math.max(3 * intervalMs, offlineAfterMs);

export interface Probe {
  atMs: number;
  listeningSinceMs: number;
  gateway?: string;
}

/** A gateway that hangs is given reports until NATS drops it, which by default takes up to six minutes. */
const HUNG_TOLERANCES = 3;

/** Half the time for which a report is tried before it is dead-lettered. */
const LONG_BREAK_MS = 1_800_000;

export function withProbe(known: ProbeRecord | undefined, probe: Probe, nowMs: number, timing: Timing): ProbeRecord {
  const { atMs, listeningSinceMs, gateway = '' } = probe;
  const wasSlow = nowMs - atMs > toleranceMs(timing);
  const followsGap = !!known?.horizonMs && atMs - known.horizonMs > toleranceMs(timing);
  let sinceMs = Math.max(known?.sinceMs ?? 0, listeningSinceMs, wasSlow ? nowMs : 0, followsGap ? atMs : 0);
  const horizonMs = Math.max(known?.horizonMs ?? 0, atMs);
  const gateways = { ...known?.gateways, [gateway]: Math.max(known?.gateways?.[gateway] ?? 0, atMs) };
  for (const [name, lastMs] of Object.entries(gateways)) {
    if (horizonMs - lastMs <= HUNG_TOLERANCES * toleranceMs(timing)) continue;
    // Dead or hung, it said no goodbye, and the reports that it was given until now are gone.
    sinceMs = Math.max(sinceMs, horizonMs);
    delete gateways[name];
  }
  const wasLong = !!known?.horizonMs && nowMs - known.horizonMs > Math.max(LONG_BREAK_MS, toleranceMs(timing));
  return { sinceMs, horizonMs, gateways, longBreakMs: wasLong ? nowMs : known?.longBreakMs };
}

/** It may be given reports from now on, and may hang with them before any probe has shown that it is there. */
export const withGateway = (known: ProbeRecord | undefined, gateway: string, atMs: number): ProbeRecord => ({
  sinceMs: 0,
  horizonMs: 0,
  ...known,
  gateways: { [gateway]: atMs, ...known?.gateways },
});

/** It stopped in order and held nothing back, so no verdict need wait for it. */
export function withoutGateway(known: ProbeRecord | undefined, gateway: string): ProbeRecord {
  const { [gateway]: _, ...gateways } = known?.gateways ?? {};
  return { sinceMs: 0, horizonMs: 0, ...known, gateways };
}

export function trustOf(queues: readonly (ProbeRecord | undefined)[], nowMs: number, timing: Timing): Trust {
  const sinceMs = Math.max(...queues.map((probes) => probes?.sinceMs ?? 0));
  const horizonMs = Math.min(...queues.map((probes) => probes?.horizonMs ?? 0));
  const isSound = horizonMs - sinceMs >= timing.offlineAfterMs && nowMs - horizonMs <= toleranceMs(timing);
  const slowestMs = Math.min(horizonMs, ...queues.flatMap((probes) => Object.values(probes?.gateways ?? {})));
  const longBreakMs = Math.max(...queues.map((probes) => probes?.longBreakMs ?? 0));
  return { sinceMs, horizonMs, slowestMs, isSound, longBreakMs };
}

/** Agents are back from a broker's restart later than the gateway, and a send before then may reach nobody. */
export const countsFromMs = ({ sinceMs }: Trust, { offlineAfterMs }: Timing): number => sinceMs + offlineAfterMs / 10;

/** A report whose function failed or crashed is back within this. */
const LONGEST_MARGIN_MS = 130_000;
/** Reaches the longest at the default interval. Whoever sweeps more often wants verdicts sooner. */
const MARGIN_TICKS = 5;

/** Queues reorder, so a probe may overtake a report. A verdict waits this long past its deadline. */
export const marginMs = (spanMs: number, { intervalMs, offlineAfterMs }: Timing): number =>
  Math.min(Math.max(spanMs, MARGIN_TICKS * intervalMs), offlineAfterMs, LONGEST_MARGIN_MS);
