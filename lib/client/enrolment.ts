import type { EnrolmentToken, EnrolmentTokenRequest, NewEnrolmentToken } from '../protocol/enrolment.ts';
import { checkedMachineId, TOKEN_ID } from '../protocol/ids.ts';
import type { Machine } from '../protocol/machines.ts';
import type { Page } from '../protocol/pages.ts';
import { WaybillError } from '../support/errors.ts';
import type { Caller, CallOptions } from './caller.ts';

export interface EnrolmentClient {
  /** The answer's `token` is shown this once. */
  createToken(request?: EnrolmentTokenRequest, options?: CallOptions): Promise<NewEnrolmentToken>;
  listTokens(query?: { limit?: number; cursor?: string }, options?: CallOptions): Promise<Page<EnrolmentToken>>;
  /** The machines that it has enrolled stay. */
  revokeToken(id: string, options?: CallOptions): Promise<EnrolmentToken>;
  /** Drops an enrolled machine, and ends its key for good. */
  revokeMachine(id: string, options?: CallOptions): Promise<Machine>;
  /** Lets one new key take over the id within seven days. */
  allow(id: string, options?: CallOptions): Promise<Machine>;
}

const TOKENS = '/v1/enrolment-tokens';
export const machinePath = (id: string): string => `/v1/machines/${checkedMachineId(id)}`;

/** Checked here, so that a whole token never ends up in an address, and from there in a log. */
function tokenPath(id: string): string {
  if (TOKEN_ID.test(id)) return `${TOKENS}/${id}`;
  throw new WaybillError('NOT_FOUND', 'id: is not the id of an enrolment token', { field: 'id' });
}

export function enrolmentClient(caller: Caller): EnrolmentClient {
  const { bodyOf } = caller;
  return {
    createToken: (body = {}, own = {}) => bodyOf('POST', TOKENS, { ...own, body }),
    listTokens: (query, own) => bodyOf('GET', TOKENS, { ...own, query }),
    revokeToken: async (id, own = {}) => bodyOf('POST', `${tokenPath(id)}/revoke`, own),
    revokeMachine: async (id, own = {}) => bodyOf('POST', `${machinePath(id)}/revoke`, own),
    allow: async (id, own = {}) => bodyOf('POST', `${machinePath(id)}/allow-enrolment`, own),
  };
}
