import type { OutboundEntry } from '../deliveries/queue-entries.ts';
import { machineOf } from '../protocol/ids.ts';
import type { Engine } from '../store/engine.ts';
import type { CallResult } from '../support/breaker.ts';
import type { Intake } from './intake.ts';
import type { AgentLink } from './link.ts';
import { claimUntracked, type Publication, readPayloads, readPublications } from './publications.ts';
import type { SendGate } from './send-gate.ts';

/** A read that took longer may have missed a cancellation, and is made again. */
const FRESH_MS = 5000;

export interface PublisherParts {
  engine: Engine;
  link: AgentLink;
  gate: SendGate;
  intake: Intake;
}

function refuse({ engine, intake }: PublisherParts, { entry }: Publication, why: string, lasting: boolean): void {
  if (entry.kind === 'probe' || entry.kind === 'control') return;
  if (entry.kind === 'untracked') engine.log.warn('An untracked command was not sent', { id: entry.id, why });
  else intake.refuse(machineOf(entry.id), { kind: 'refused', id: entry.id, atMs: engine.clock.nowMs(), why, lasting });
}

async function publish(parts: PublisherParts, publications: readonly Publication[]): Promise<CallResult> {
  const { link, intake } = parts;
  const going = publications.flatMap((publication) => {
    const { entry, message, fault } = publication;
    if (fault) refuse(parts, publication, fault, true);
    if (!message) return [];
    if (publication.sent) intake.secrets.remember(...publication.sent);
    const { held, atMs } = publication;
    const send =
      entry.kind === 'command' && held ? intake.sends.begin(held.row, entry.queuedAtMs, atMs, intake.mark) : undefined;
    return entry.kind === 'command' && !send ? [] : { publication, message, send };
  });
  // The broker was not asked, so nothing was learnt of it.
  if (going.length === 0) return 'neutral';
  const outcome = await link.send(going.map(({ message }) => message));
  const isConfirmed = outcome.kind === 'confirmed';
  for (const { publication, message, send } of going) {
    const isDenied = isConfirmed && outcome.denied.has(message.subject);
    if (isDenied) refuse(parts, publication, 'The broker does not let the gateway publish on its subject.', false);
    else if (send)
      intake.sends.end(send, !isConfirmed ? 'inDoubt' : outcome.unheard.has(message) ? 'unheard' : 'taken');
  }
  // One record that was taken ends the run, whatever was refused beside it.
  return isConfirmed && going.some(({ message }) => !outcome.denied.has(message.subject)) ? 'success' : 'failure';
}

/** Takes off `left` what it has dealt with. While the gate is closed it holds the rest, and reads it afresh after. */
export async function publishSlice(parts: PublisherParts, left: OutboundEntry[]): Promise<void> {
  const { engine, link, gate, intake } = parts;
  const payloads = await readPayloads(engine, left);
  let hasFailedTrial = false;
  while (left.length > 0 && (await gate.opens())) {
    if (hasFailedTrial) {
      // The records in front may all be ones that the broker refuses, and each would cost the rest a cool-down.
      hasFailedTrial = false;
      const settle = gate.admit();
      settle?.((await link.send([])).kind === 'confirmed' ? 'success' : 'failure');
      continue;
    }
    const count = gate.takesMany ? left.length : 1;
    const entries = left.slice(0, count);
    const askedAtMs = engine.clock.nowMs();
    const publications = await readPublications(engine, entries, payloads, intake.mark, () => link.maxBytes());
    if (engine.clock.nowMs() - askedAtMs > FRESH_MS) continue;
    const unclaimed = publications.flatMap(({ held, message }) => (held?.row.untracked && message ? held : []));
    if (unclaimed.length > 0) {
      const claimed = await claimUntracked(engine, unclaimed);
      const rest = publications.flatMap(({ entry, held, message }) => (held?.row.untracked && message ? [] : entry));
      left.splice(0, count, ...claimed.values(), ...rest);
      continue;
    }
    const settle = count === 1 || gate.takesMany ? gate.admit() : undefined;
    if (!settle) continue;
    left.splice(0, count);
    const isTrial = !gate.takesMany;
    const result = await publish(parts, publications);
    hasFailedTrial = isTrial && result === 'failure';
    settle(result);
  }
}
