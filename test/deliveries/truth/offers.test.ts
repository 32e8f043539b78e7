// Which copies of a command an agent's "I have not run it" speaks for.
import { expect, test } from 'vitest';
import { withReport } from '../../../lib/deliveries/rules/results.ts';
import { withSent } from '../../../lib/deliveries/rules/send-notices.ts';
import { toOutcome } from '../../../lib/deliveries/rules/view.ts';
import { parseSettings } from '../../../lib/settings/load.ts';
import { resolvePolicy } from '../../../lib/settings/policy.ts';

const policy = resolvePolicy(parseSettings('').settings, 'TOOL_UPDATE');
const row = {
  id: `${'0'.repeat(20)}-m`,
  status: 'CANCELLED',
  revision: 1,
  attempts: 0,
  createdAtMs: 0,
  windowEndsAtMs: 900_000,
  history: [],
};

const copy = (by, atMs, more = {}) => ({ queuedAtMs: 1, by, atMs, confirmedAtMs: atMs + 5, ...more });
const tell = (one, sent) => withSent(one, sent, policy);
const decline = (one, notRun, report = { result: 'BUSY' }) =>
  withReport(one, { ...report, atMs: notRun.untilMs + 10, notRun }, policy);

/** The answer to the copy that gateway `a` sent at 60 s, by an agent whose journal goes back to 10 s. */
const ANSWER = { by: 'a', fromMs: 10_000, untilMs: 60_000 };

// With two gateways, the machine's answer may reach the row before word of a copy.
test.each([
  ['the copy that it echoes', copy('a', 60_000), undefined],
  ['an earlier copy', copy('a', 59_999), undefined],
  ["another gateway's, from well before", copy('b', 50_000), undefined],
  ['no later copy', copy('a', 60_001), true],
  ['no copy from before its journal', copy('a', 9999), true],
  ['no copy that another gateway has given the same time', copy('b', 60_000), true],
  ['no copy that a slow clock may have timed as earlier', copy('b', 59_000), true],
  ['no copy that a frozen gateway published long after timing it', copy('b', 20_000, { confirmedAtMs: 70_000 }), true],
  ['no copy that was never confirmed', copy('a', 20_000, { confirmedAtMs: undefined, inDoubt: true }), true],
  ['no copy that a gateway died with', { queuedAtMs: 20_000, atMs: 20_000, inDoubt: true, blind: true }, true],
])('it speaks for %s, in either order', (_, sent, inDoubt) => {
  for (const [status, report] of [
    ['CANCELLED', { result: 'BUSY' }],
    ['PENDING', { result: 'FAILED', superseded: true }],
  ]) {
    const start = { ...row, status };
    for (const ended of [tell(decline(start, ANSWER, report), sent), decline(tell(start, sent), ANSWER, report)]) {
      expect(toOutcome(ended)).toMatchObject({ status: 'CANCELLED', inDoubt });
    }
  }
});

test('it still speaks for its copy when word of that is repeated after a later answer', () => {
  const answered = [10, 900].reduce((one, atMs) => decline(one, { by: 'a', fromMs: atMs, untilMs: atMs }), row);
  expect(toOutcome(tell(answered, copy('a', 10))).inDoubt).toBeUndefined();
});

test.each([
  ['all of them are spoken for', {}, undefined],
  ['one was never confirmed', { inDoubt: true }, true],
  ['one was confirmed too late', { by: 'b', confirmedAtMs: 70_000 }, true],
])('a row keeps four of forty copies, and the right doubt where %s', (_, second, inDoubt) => {
  const copies = Array.from({ length: 40 }, (_, place) => copy('a', 11_000 + 1000 * place, place === 1 ? second : {}));
  const offered = copies.reduce(tell, row);
  expect(offered.offers).toHaveLength(4);
  expect(toOutcome(decline(offered, ANSWER)).inDoubt).toBe(inDoubt);
});
