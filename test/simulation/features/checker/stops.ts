// The promises about stop and live output, judged by what the handlers did.
import { judge } from './judge.ts';

export const SECRET = 'correct-horse';

const linesOf = (log) => log.match(/^\d+\.\d+/gm) ?? [];

function* stoppedOnlyOnTheMachinesWord({ wasAsked, runs, delivery, faults: { throttle, failInPart, crash } }) {
  const last = runs.at(-1);
  const isStopped = delivery.reason === 'STOPPED';
  if (!wasAsked && runs.some(({ ending }) => ending === 'stopped')) yield 'was stopped, and nobody had asked';
  if (isStopped && !runs.some(({ ending }) => ending === 'stopped')) yield 'is STOPPED, and no run was';
  if (isStopped && !runs.some(({ lines }) => String(lines) === String(delivery.output?.lines))) {
    yield 'is STOPPED without its output so far';
  }
  // An ending that had not reached the disk dies with the agent.
  if (last?.cut && (throttle || failInPart || crash || delivery.lastError?.startsWith('Interrupted'))) return;
  // A success that the disk refused is run again after a restart. Stopping that run does not undo the first.
  if (delivery.status === 'DONE' && runs.some(({ ending }) => ending === 'finished')) return;
  if (last?.ending === 'stopped' && !isStopped) yield `was stopped, and is ${delivery.status} ${delivery.reason}`;
  if (last?.ending === 'finished' && delivery.status !== 'DONE') yield `finished first, and is ${delivery.status}`;
}

function* everyStopArrives({ wasAccepted, runs }) {
  if (wasAccepted && runs.some(({ ending, cut }) => !ending && !cut)) yield 'still runs after its stop';
}

function* theLogIsWhatWasWritten({ runs, log, followed }) {
  const written = runs.flatMap(({ lines }) => lines);
  for (const text of [log, followed]) {
    const places = linesOf(text).map((line) => written.indexOf(line));
    if (places.some((place, index) => place <= (places[index - 1] ?? -1))) yield `has a log out of order: ${places}`;
    if (text.includes(SECRET)) yield 'shows its secret';
    // An agent's restart loses what it had not yet sent, and the last line of an endless run may be on its way.
    const due = runs.flatMap(({ lines, cut, ending }) => (cut ? [] : ending ? lines : lines.slice(0, -1)));
    const isExcused = text === followed && text !== log && text.includes('output is missing');
    if (!isExcused && due.some((line) => !linesOf(text).includes(line))) yield 'has lost a line of its log';
  }
}

const PROMISES = { stoppedOnlyOnTheMachinesWord, everyStopArrives, theLogIsWhatWasWritten };

export const checkStops = (stories, faults) =>
  stories.flatMap((story) =>
    judge(PROMISES, { ...story, faults }).map((one) => ({ ...one, text: `${story.id} ${one.text}` })),
  );
