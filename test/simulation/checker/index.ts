import { onlyTheMachineSpendsAttempts } from './blame.ts';
import { doubtHasACause, doubtIsAnnounced, doubtIsSaid } from './doubt.ts';
import { storiesOf } from './facts.ts';
import * as truth from './ground-truth.ts';
import * as records from './records.ts';
import { backOnlineServedAtOnce, neverSentStale, oldNeverBeatsNew, servedOnceFaultsStop } from './sends.ts';

/** The judges of each promise, in the order of docs/guarantees.md. */
const PROMISES = [
  [records.recordedFirst],
  [records.once],
  [onlyTheMachineSpendsAttempts],
  [backOnlineServedAtOnce, servedOnceFaultsStop],
  [neverSentStale],
  [records.truthWins],
  [oldNeverBeatsNew, truth.oneTargetOneOrder],
  [records.everyOutcomeIsHeard],
  [records.badRecordsHarmOnlyThemselves],
  [records.openRowsExplainThemselves],
  [records.machinesSpeakForThemselves],
  [records.waitingIsFree],
  [truth.doneMeansItTookEffect],
  [truth.whateverRanIsOnTheRecord],
  [truth.whatWasCalledOffDoesNotStart],
  [truth.awayIsNotFailed],
  [doubtIsSaid, doubtIsAnnounced, doubtHasACause],
  [truth.oneIdOneMachine],
];

export function check(facts) {
  const stories = storiesOf(facts);
  return PROMISES.flatMap((judges, index) =>
    judges.flatMap((judge) => [...judge(facts, stories)]).map((text) => ({ promise: index + 1, text })),
  );
}
