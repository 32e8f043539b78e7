import { Machines } from '../machines/store.ts';
import type { Engine } from '../store/engine.ts';
import { enqueue } from '../store/envelope.ts';
import { messageOf } from '../support/errors.ts';
import { callOff, sendStops } from './control.ts';
import { METRICS } from './metrics.ts';
import { cancelNeedlessRetries } from './needless-retries.ts';
import { logOutcomes } from './outcomes/log.ts';
import type { Entry } from './queue-entries.ts';
import { tellRollouts } from './rollout-notices.ts';
import { isTaken } from './rules/doubt.ts';
import { isWithdrawn, oldestFirst } from './rules/order.ts';
import type { Row } from './rules/row.ts';
import { changesAsNews } from './rules/turns.ts';
import type { StoredRow } from './store.ts';
import { supersede } from './supersede.ts';
import { type Change, type Decide, type WriteOptions, writeRows } from './update.ts';

export interface FollowUpOptions {
  /** Those that the caller has read already. */
  machines?: Machines;
  /** The caller announces the outcomes itself. */
  announcesHere?: boolean;
}

const hasNewSend = ({ row, before }: Change) => row.send && row.send.queuedAtMs !== before?.send?.queuedAtMs;

/** The machine has run it after its verdict, so its target must remember it again. */
const isRevived = ({ row }: Change) => !!row.latestWins && (!!row.late || (isWithdrawn(row) && isTaken(row)));

/** It is a new intent, is about to be sent, or has ended in a way that changes whether it counts. */
function bearsOnOrder(change: Change): boolean {
  const { row, before } = change;
  if (!row.latestWins || row.awaits) return false;
  if (row.status === 'PENDING') return !before || !!hasNewSend(change);
  return isRevived(change) || (!!before && !isWithdrawn(before) && isWithdrawn(row));
}

const newlyOwed = ({ row, before }: Change) =>
  (row.owed ?? []).filter(({ revision }) => revision > (before?.revision ?? 0)).map((owed) => ({ row, owed }));

const commandOf = ({ id, send, rolloutId, payload }: Row): Entry => ({
  kind: 'command',
  id,
  queuedAtMs: send?.queuedAtMs ?? 0,
  rolloutId,
  blob: payload?.blob,
});

/**
 * Acts on what was recorded: queues the new sends and the announcements. Answers the rows that it cancelled
 * or held. Dying in it is safe: the rows are due, and sweep and watchdog make up for it. Nothing falls due for a
 * revived intent, so only a failure to enter one is thrown, for its report to come again.
 */
export async function followUp(
  engine: Engine,
  changes: readonly Change[],
  { machines = new Machines(engine), announcesHere }: FollowUpOptions = {},
): Promise<Change[]> {
  const succeeded = changes.flatMap(({ row }) => (row.status === 'DONE' && row.retriedAs ? row : []));
  const retries = changes.filter((change) => change.row.retryOf && hasNewSend(change));
  const { standing, changes: ordered, errors } = await supersede(engine, machines, changes.filter(bearsOnOrder));
  const orderErrors = changes.some(isRevived) ? [...errors] : [];
  const needless = await cancelNeedlessRetries(engine, succeeded, retries).catch((error) => void errors.push(error));
  const losers = [...ordered, ...(needless ?? [])];
  const stopped = new Set((needless ?? retries).map(({ id }) => id));

  const mayGo = ({ id, row }: Change) => !stopped.has(id) && (!row.latestWins || standing.has(id));
  const sends = changes.filter((change) => hasNewSend(change) && mayGo(change));
  const retried = sends.filter(({ before }) => before?.send?.sentAtMs !== undefined);
  if (retried.length > 0) {
    engine.metrics.emit(
      retried.map(({ row }) => ({ name: METRICS.retried, value: 1, dimensions: { type: row.type } })),
    );
  }
  const commands = sends.map(({ row }) => row).sort(oldestFirst);
  const outcomes = [...(announcesHere ? [] : changes), ...losers].flatMap(newlyOwed);
  const announcements = outcomes.map(({ row }): Entry => ({ kind: 'announce', id: row.id }));
  const steps = [
    enqueue(engine, 'outbound', commands.map(commandOf)),
    enqueue(engine, 'result', announcements),
    callOff(engine, machines, [...changes, ...losers]),
    sendStops(engine, changes),
    // Logged now as well as when announced, so that the caller's next list has them.
    logOutcomes(engine, outcomes),
    tellRollouts(
      engine,
      changes.flatMap(({ row, before }) => (changesAsNews(row, before) ? row : [])),
    ),
  ];
  await Promise.all(steps.map((step) => step.catch((error) => errors.push(error))));
  if (orderErrors.length > 0) throw orderErrors[0];
  if (errors.length > 0) engine.log.warn('Recorded, and left to the next sweep', { error: messageOf(errors[0]) });
  return losers;
}

/** Records first, then acts. Throws only after the other rows have been seen to. */
export async function changeRows(
  engine: Engine,
  rows: readonly StoredRow[],
  decide: Decide,
  options: WriteOptions & FollowUpOptions = {},
): Promise<Change[]> {
  const { changes, errors } = await writeRows(engine, rows, decide, options);
  await followUp(engine, changes, options);
  if (errors.length > 0) throw errors[0];
  return changes;
}
