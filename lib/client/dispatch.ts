import { setImmediate as nextTurn } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Delivery } from '../protocol/deliveries.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isProblem, type Problem, toProblem } from '../protocol/problem.ts';
import { WaybillError } from '../support/errors.ts';
import { type Caller, type CallOptions, isInDoubt, pauseBeforeRetry, toJson } from './caller.ts';
import { nameOf, type TypeRef } from './types.ts';

export interface Request {
  type: TypeRef;
  machineId: string;
  idempotencyKey?: string;
  input?: unknown;
}

interface Entry {
  index: number;
  request: Request;
  json: string;
}

/** Room for the list's brackets and the caller's name. */
const BATCH_BYTES = LIMITS.requestBytes - 1000;
const WORTH_SHARING = 2000;

const inDoubt = (error: WaybillError, advice: string) =>
  new WaybillError('UNAVAILABLE', `${error.message} It may have been recorded: ${advice}`, { cause: error });
const LOOK_FIRST = "look at the machine's deliveries before you repeat it.";

export async function dispatchOne(caller: Caller, request: Request, { signal }: CallOptions): Promise<Delivery> {
  const idempotencyKey = request.idempotencyKey ?? (caller.retries > 0 ? crypto.randomUUID() : undefined);
  const body = { ...request, type: nameOf(request.type), idempotencyKey };
  try {
    const options = { body, signal, shortcut: 'dispatch', repeatable: idempotencyKey !== undefined } as const;
    return await caller.bodyOf<Delivery>('POST', '/v1/deliveries', options);
  } catch (error) {
    if (!isInDoubt(error)) throw error;
    throw inDoubt(error, idempotencyKey ? `repeat it with idempotencyKey ${idempotencyKey}.` : LOOK_FIRST);
  }
}

/** Repeated behind a later entry of its type for its machine, an entry would become the newer of the two. */
function worthRepeating(batch: Entry[], answers: (Delivery | Problem)[]): Entry[] {
  const laneOf = ({ request }: Entry) => `${request.machineId} ${request.type}`;
  const lastOfLane = new Map(batch.map((entry) => [laneOf(entry), entry]));
  return batch.filter((entry) => {
    const answer = answers[entry.index];
    const isPassing = isProblem(answer) && answer.code === 'UNAVAILABLE';
    return isPassing && entry.request.idempotencyKey && lastOfLane.get(laneOf(entry)) === entry;
  });
}

/** `input` is the JSON of the input that the entries share, if they do. */
async function sendBatch(
  caller: Caller,
  entries: Entry[],
  answers: (Delivery | Problem)[],
  { input, signal }: CallOptions & { input?: string },
) {
  let batch = entries;
  for (let failures = 0; ; failures++) {
    const json = `{${input ? `"input":${input},` : ''}"deliveries":[${batch.map((entry) => entry.json).join()}]}`;
    const repeatable = batch.every(({ request }) => request.idempotencyKey);
    try {
      const options = { json, signal, shortcut: 'dispatch', repeatable } as const;
      const { body } = await caller.call<{ items: (Delivery | Problem)[] }>('POST', '/v1/deliveries/batch', options);
      for (const [place, { index }] of batch.entries()) answers[index] = body.items[place] as Delivery | Problem;
    } catch (error) {
      signal?.throwIfAborted();
      const advice = repeatable ? 'repeat it with the same idempotencyKey.' : LOOK_FIRST;
      // A failed repeat says nothing new about the first try.
      for (const { index } of batch) answers[index] ??= toProblem(isInDoubt(error) ? inDoubt(error, advice) : error);
      return;
    }
    batch = worthRepeating(batch, answers);
    if (batch.length === 0 || failures >= caller.retries) return;
    await pauseBeforeRetry(failures, signal);
  }
}

/** The JSON of the one long input that all the requests have, which is then sent once for each batch. */
function sharedInput([first, ...rest]: readonly Request[]): string | undefined {
  if (first?.input === undefined || rest.length === 0) return undefined;
  try {
    const json = toJson(first.input);
    const isShared = json.length > WORTH_SHARING && rest.every((other) => isDeepStrictEqual(other?.input, first.input));
    return isShared ? json : undefined;
  } catch {
    // Each request is then refused by itself.
    return undefined;
  }
}

/** It adds no keys, since each costs a table write. Batches go one after another, so that later means newer. */
export async function dispatchMany(caller: Caller, requests: Iterable<Request>, { signal }: CallOptions) {
  const answers: (Delivery | Problem)[] = [];
  const all = [...requests];
  const input = sharedInput(all);
  const inputBytes = Buffer.byteLength(input ?? '');
  const length = Math.min(LIMITS.batchLength, Math.floor(LIMITS.sharedInputBytes / inputBytes));
  let [batch, bytes]: [Entry[], number] = [[], inputBytes];
  let sending: Promise<void> | undefined;
  const letSend = () => Promise.race([sending, nextTurn()]);
  // The next batch is written out while the server works on this one.
  async function sendNext(): Promise<void> {
    await sending;
    sending = sendBatch(caller, batch, answers, { input, signal });
    [batch, bytes] = [[], inputBytes];
    await letSend();
  }
  for (const [index, given] of all.entries()) {
    const request = { ...given, type: nameOf(given?.type) };
    let json: string;
    try {
      json = toJson(input ? { ...request, input: undefined } : request);
    } catch (error) {
      answers[index] = toProblem(error);
      continue;
    }
    const added = Buffer.byteLength(json) + 1;
    if (batch.length > 0 && (batch.length >= length || bytes + added > BATCH_BYTES)) await sendNext();
    batch.push({ index, request, json });
    bytes += added;
    if (sending && added > WORTH_SHARING) await letSend();
  }
  if (batch.length > 0) await sendNext();
  await sending;
  return answers;
}
