import { SETTLE_MS } from '../../machines/rules/open-range.ts';
import type { Machines } from '../../machines/store.ts';
import { isFinal } from '../../protocol/deliveries.ts';
import { EXECUTION_ACKNOWLEDGE, INSTALLED_AGENT, SCRIPT_RESULT } from '../../protocol/subjects.ts';
import type { SignalResult } from '../../specs/spec.ts';
import { readContent } from '../../store/blobs.ts';
import type { Engine } from '../../store/engine.ts';
import { enqueue } from '../../store/envelope.ts';
import { readLatestRows, readOpenRows } from '../backlog.ts';
import { policyOf } from '../delivery-context.ts';
import type { EntryOf } from '../queue-entries.ts';
import { withReport } from '../rules/results.ts';
import { hasResult, type Row } from '../rules/row.ts';
import { withSent } from '../rules/send-notices.ts';
import { matchSignal, wasReached } from '../rules/signal-match.ts';
import { readable, readRows } from '../store.ts';

type Signal = EntryOf<'signal'>;
type Reading = SignalResult | { result: 'ACKED' };

/** Lambda ends a chain of queue hops at about 16. The pauses double, so these span eight minutes. */
const MOST_HOPS = 9;

const sentOf = ({ sends }: Signal, row: Row) => sends?.find(({ id }) => id === row.id)?.sent;

/** What the signal says of this row, if it is about its type and target. */
async function read(engine: Engine, { subject, body }: Signal, row: Row): Promise<Reading | undefined> {
  const signal = engine.specs.get(row.type)?.signal;
  if (subject === EXECUTION_ACKNOWLEDGE) {
    const isScript = signal?.subject === SCRIPT_RESULT && body.executionId === row.targetId;
    const isNamed = isScript || (body.type === row.type && body.targetId === row.targetId);
    return isNamed ? { result: 'ACKED' } : undefined;
  }
  if (signal?.subject !== subject) return undefined;
  const attempt = <T>(call: () => T) => {
    try {
      return call();
    } catch {
      engine.log.warn('A spec threw on a signal', { type: row.type, id: row.id });
      return undefined;
    }
  };
  if (attempt(() => signal.targetId(body)) !== row.targetId) return undefined;
  // An earlier release dropped the payload at DONE.
  if (row.status === 'DONE' && !row.payload) return { result: 'DONE' };
  const payload = await readContent(engine.table, row.payload);
  return attempt(() => signal.read(body, payload));
}

/** The signal's reading of each row that it could be about. */
async function readAll(engine: Engine, signal: Signal, rows: Iterable<Row>): Promise<Map<Row, Reading>> {
  const readings = new Map<Row, Reading>();
  for (const row of rows) {
    const reading = await read(engine, signal, row);
    const sent = reading && sentOf(signal, row);
    if (reading) readings.set(sent ? withSent(row, sent, policyOf(engine, row)) : row, reading);
  }
  return readings;
}

/** The queue's repeat of a signal must find the row that it has already changed, and no second one. */
const isChangedBy = (row: Row, { subject, atMs }: Signal) =>
  subject === EXECUTION_ACKNOWLEDGE
    ? row.ackedAtMs === atMs
    : row.finishedAtMs === atMs || row.parts?.some((part) => part.atMs === atMs);

/** The rows that one machine's signals may be about. It reads no more of them than it must, and each once. */
class Candidates {
  readonly rows = new Map<string, Row>();
  readonly #engine: Engine;
  readonly #machines: Machines;
  readonly #machineId: string;
  #hasOpenRows = false;
  #hasHistory = false;

  constructor(engine: Engine, machines: Machines, machineId: string) {
    this.#engine = engine;
    this.#machines = machines;
    this.#machineId = machineId;
  }

  add(rows: readonly Row[]): void {
    for (const row of rows) if (!this.rows.has(row.id)) this.rows.set(row.id, row);
  }

  async readingsOf(signal: Signal): Promise<Map<Row, Reading>> {
    const engine = this.#engine;
    const { atMs, likely = [] } = signal;
    const named = await readAll(
      engine,
      signal,
      likely.flatMap((id) => this.rows.get(id) ?? []),
    );
    if ([...named.keys()].some(({ finishedAtMs = Infinity }) => finishedAtMs > atMs - SETTLE_MS)) return named;

    if (!this.#hasOpenRows)
      this.add((await readOpenRows(engine, this.#machines, this.#machineId)).map(({ row }) => row));
    this.#hasOpenRows = true;
    const readings = await readAll(engine, signal, this.rows.values());
    const isOld = engine.clock.nowMs() - atMs > SETTLE_MS / 2;
    const hasOpen = [...readings.keys()].some((row) => !isFinal(row.status) && wasReached(row, atMs));
    if (this.#hasHistory || !this.#machines.get(this.#machineId).open || (hasOpen && !isOld)) return readings;
    this.#hasHistory = true;
    this.add((await readLatestRows(engine, this.#machineId)).map(({ row }) => row));
    return readAll(engine, signal, this.rows.values());
  }
}

/** Turns one machine's signals into reports, each on the one row that it is about. */
export async function resolveSignals(
  engine: Engine,
  machines: Machines,
  machineId: string,
  signals: readonly Signal[],
): Promise<EntryOf<'report'>[]> {
  const candidates = new Candidates(engine, machines, machineId);
  const likely = new Set(signals.flatMap((signal) => signal.likely ?? []));
  candidates.add(readable(await readRows(engine.table, [...likely])).map(({ row }) => row));
  const reports: EntryOf<'report'>[] = [];
  for (const signal of signals) {
    const { subject, atMs, heardBy, hops = 0 } = signal;
    const isAck = subject === EXECUTION_ACKNOWLEDGE;
    const isAnnouncement = subject === INSTALLED_AGENT;
    const readings = await candidates.readingsOf(signal);
    const repeated = [...readings.keys()].find((row) => isChangedBy(row, signal));
    const arrival = { atMs, canWait: hops < MOST_HOPS, isAck, isAnnouncement };
    const match = repeated ? { row: repeated } : matchSignal([...readings.keys()], arrival, engine.clock.nowMs());
    if (match === 'unsure') {
      await enqueue(engine, isAck ? 'ack' : 'result', [{ ...signal, hops: hops + 1, back: undefined }], 2 ** hops);
      continue;
    }
    // A tool that is there after its install has failed got there in another way.
    if (!match || (isAnnouncement && !repeated && hasResult(match.row))) continue;
    const { row } = match;
    const report = { atMs, heardBy, source: 'signal', ...(readings.get(row) as Reading) } as const;
    reports.push({ kind: 'report', id: row.id, sent: sentOf(signal, row), ...report });
    // The next signal must see what this one will have done.
    candidates.rows.set(row.id, withReport(row, { ...report, output: undefined }, policyOf(engine, row)));
  }
  return reports;
}
