// Many machines' answers to one question, with those that said the same put together.
import { groupBy } from '../support/lists.ts';
import { type Delivery, isFinal, statusOf } from './deliveries.ts';
import { explainDelivery } from './explain.ts';
import { isRecord } from './parse.ts';

export interface Group {
  machines: string[];
  status: string;
  error?: string;
  output?: unknown;
}

/** Of a script's output, only what the script said: the rest may hold the machine's id, or how long it took. */
function saidOf(output: unknown): unknown {
  if (!isRecord(output) || typeof output.stdout !== 'string') return output;
  const { stdout, stderr, truncated } = output;
  return { stdout, ...(stderr ? { stderr } : {}), ...(truncated ? { truncated } : {}) };
}

/** An ending that is not the whole story must not hide among those that are. */
const isPlainEnding = ({ status, inDoubt, conflict }: Delivery) => isFinal(status) && !inDoubt && !conflict;

/** The largest group first. */
export function groupsOf(deliveries: readonly Delivery[]): Group[] {
  const answerOf = (one: Delivery) => ({
    status: isPlainEnding(one) ? statusOf(one) : `${one.status}, ${explainDelivery(one).brief}`,
    error: one.lastError,
    output: saidOf(one.output),
  });
  return [...groupBy(deliveries, (one) => JSON.stringify(answerOf(one))).values()]
    .map((same) => ({ machines: same.map(({ machineId }) => machineId), ...answerOf(same[0] as Delivery) }))
    .sort((a, b) => b.machines.length - a.machines.length);
}
