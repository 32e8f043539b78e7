// The promises about what is stored and announced. Each yields one sentence for each breach.
import { isOpen, skewOf, wasInterrupted } from './facts.ts';

const contentOf = ({ idempotencyKey: _, ...request }) => JSON.stringify(request);
const isMalformed = ({ machineId }) => machineId.includes('>');

export function* recordedFirst(facts, stories) {
  for (const { id, answeredAt, queued, request } of facts.requests) {
    const first = facts.rows.get(id)?.[0];
    if (id && !(first?.at <= answeredAt && first.doc.requestedBy === 'caller')) yield `${id} was answered unrecorded`;
    if (!queued || stories.some((story) => story.first.doc.payload?.json?.n === request.input.n)) continue;
    const isKept = facts.deadLetters.some(({ body }) => body === JSON.stringify(request));
    if (!isKept) yield `queued request ${request.input.n} was lost`;
  }
  for (const { id, last } of stories) if (isOpen(last.doc)) yield `${id} never became final`;
}

export function* once(facts, stories) {
  const byKey = new Map();
  for (const { id, request } of facts.requests) {
    if (!id || !request.idempotencyKey || facts.rows.get(id)?.[0].doc.status === 'UNDELIVERABLE') continue;
    const key = `${request.machineId} ${request.idempotencyKey}`;
    const earlier = byKey.get(key) ?? { id, request };
    byKey.set(key, earlier);
    if (earlier.id !== id) yield `${key} gave both ${earlier.id} and ${id}`;
    if (contentOf(earlier.request) !== contentOf(request)) yield `${key} was accepted with other content`;
  }
  const seen = new Set();
  for (const { id, machineId, type, first, runs } of stories) {
    const origin = `${machineId} ${first.doc.retryOf ?? first.doc.payload?.json?.n}`;
    if (seen.has(origin) && first.doc.status !== 'UNDELIVERABLE') yield `${id} is a second delivery of one request`;
    seen.add(origin);
    // Another computer, or one that has lost its journal, cannot know of the first run.
    const isRepeated = runs.some((a) => runs.some((b) => a !== b && a.host === b.host && a.disk === b.disk));
    if (isRepeated && type !== 'RERUN') yield `${id} was run ${runs.length} times`;
  }
}

export function* truthWins({ wasHeard }, stories) {
  for (const { id, writes, verdicts, last, answers, runs } of stories) {
    const said = (result, until) => answers.some((answer) => answer.result === result && answer.at <= until);
    const done = verdicts.find(({ doc }) => doc.status === 'DONE');
    if (done && last.doc.status !== 'DONE') yield `${id} was DONE and then ${last.doc.status}`;
    if (done && !said('DONE', done.at)) yield `${id} is DONE, and its machine had not said so`;
    // A gateway can die with a result in its hands, and the only other copy can then go with its computer or its disk, or
    // never have reached that disk. All that is left then is to say that nobody knows.
    const isGone = ({ host, disk }) => host.isClone || host.disk !== disk;
    const isLost = (runs.some(isGone) || wasInterrupted(last.doc)) && last.view().inDoubt;
    if (!done && wasHeard.has(id) && !last.doc.conflict && !isLost) yield `${id} succeeded, and is ${last.doc.status}`;
    if (done && runs.length > 0 && last.doc.output?.json?.id !== id) yield `${id} has not got its own output`;
    for (const { at, doc } of verdicts) {
      if (doc.reason === 'AGENT_ERROR' && !said('FAILED', at)) yield `${id} is AGENT_ERROR with no such report`;
      if (doc.status === 'DONE' && !!doc.late !== verdicts.length > 1) yield `${id} has the wrong late mark`;
      if (!last.doc.history.some(([, event]) => event === doc.status)) yield `${id} forgot that it was ${doc.status}`;
    }
    for (const [index, { doc }] of writes.slice(1).entries()) {
      const before = writes[index].doc;
      const goesBack = isOpen(before) ? before.status === 'ACKED' && doc.status === 'PENDING' : !doc.late;
      if (doc.status !== before.status && goesBack) yield `${id} went from ${before.status} to ${doc.status}`;
    }
  }
}

export function* everyOutcomeIsHeard({ busEvents, hooks, measurements }, stories) {
  const due = new Map();
  const expect = (series) => due.set(series, (due.get(series) ?? 0) + 1);
  const outcomes = new Set();
  for (const { id, type, verdicts } of stories) {
    for (const { doc } of verdicts) {
      const { status, reason } = doc;
      // DONE is announced from the row as it stands, which a second agent's report may have changed since.
      const isItsRevision = ({ revision }) =>
        revision === doc.revision || (status === 'DONE' && revision > doc.revision);
      const isIt = (one) => one.id === id && one.status === status && isItsRevision(one);
      const name = status.toLowerCase();
      if (!busEvents.some(({ detailType, detail }) => isIt(detail) && detailType === `delivery.${name}`)) {
        yield `${id} had no event for ${status}`;
      }
      if (!hooks.some(isIt)) yield `${id} had no hook for ${status}`;
      expect([`delivery${name}`, type, reason].join());
      outcomes.add(id + status);
    }
  }
  for (const { name, value, dimensions } of measurements) {
    const series = [name.toLowerCase(), dimensions?.type, dimensions?.reason].join();
    if (due.has(series)) due.set(series, due.get(series) - value);
  }
  for (const [series, missing] of due) if (missing > 0) yield `the metric ${series} is ${missing} short`;
  for (const { id, status } of [
    ...hooks,
    ...busEvents.filter(({ detailType }) => detailType.startsWith('delivery.')).map(({ detail }) => detail),
  ]) {
    if (id.length > 21 && !outcomes.has(id + status)) yield `${id} was announced as ${status}, which it never was`;
  }
}

export function* badRecordsHarmOnlyThemselves(facts, stories) {
  for (const { request, answeredAt, id, code } of facts.requests) {
    if (!answeredAt) continue;
    if (isMalformed(request) !== (code === 'INVALID_REQUEST')) yield `request ${request.input.n} was answered ${code}`;
    if (facts.isCalm && !id && !isMalformed(request) && code !== 'CONFLICT') yield `request ${request.input.n} failed`;
  }
  for (const { id, first, last, sends } of stories) {
    const isUnsendable =
      !!first.doc.payload?.json?.name?.startsWith('nowhere') && first.doc.type !== 'CLIENT_UNINSTALL';
    if (isUnsendable !== (last.doc.status === 'UNDELIVERABLE')) yield `${id} is wrongly ${last.doc.status}`;
    if (isUnsendable && (!last.doc.lastError || sends.length > 0))
      yield `${id} is UNDELIVERABLE, and sent or unexplained`;
  }
}

export function* openRowsExplainThemselves(facts, stories) {
  for (const { id, writes } of stories) {
    for (const { doc, due, expiresAtMs } of writes.filter((write) => isOpen(write.doc))) {
      if (!doc.waitingFor || !doc.checkAtMs) yield `${id} is open and does not say why`;
      if (!(due?.atMs <= doc.checkAtMs + skewOf(facts))) yield `${id} will not be looked at when it says`;
      if (expiresAtMs) yield `${id} is open and may be deleted`;
    }
  }
}

export function* machinesSpeakForThemselves({ replies, logs, busEvents, measurements }, stories) {
  for (const subject of replies) {
    if (!/^machine\.[\w-]+\.inbox\./.test(subject) || subject.includes('foreign')) yield `a reply went to ${subject}`;
  }
  for (const { id, machineId, sends } of stories) {
    if (sends.some((send) => send.machineId !== machineId)) yield `${id} was sent to another machine`;
  }
  if (JSON.stringify([logs, busEvents, measurements]).includes('hunter2')) yield 'a payload or an output leaked';
}

export function* waitingIsFree({ quietWrites }) {
  const costly = quietWrites.filter((pk) => pk !== 'PROBES');
  if (costly.length > 0) yield `a steady fleet wrote to ${costly[0]}`;
}
