export interface AgentMessage {
  subject: string;
  /** A large one is UTF-8 already. */
  body: string | Buffer;
  /** The server is asked to say so if nobody is subscribed to it. */
  isWatched?: boolean;
}

export type SendOutcome =
  /**
   * The server answered a round trip made after the last message. It refused the subjects in `denied`, and had no
   * subscriber for the watched messages in `unheard`.
   */
  | { kind: 'confirmed'; denied: ReadonlySet<string>; unheard: ReadonlySet<AgentMessage> }
  /** No answer in time, or the connection was lost meanwhile: any of the messages may have arrived. */
  | { kind: 'inDoubt'; cause: string };

export interface AgentLinkListener {
  /** Connected, with every subscription in place. */
  up(node: string): void;
  /** Not connected, or a subscription was refused or dropped: messages are being missed. */
  down(cause: string): void;
  message(subject: string, body: Uint8Array, reply?: string): void;
}

/**
 * The gateway's connection to the fleet. Every gateway hears each heartbeat and probe; a report
 * reaches only one of them.
 */
export interface AgentLink {
  /** Returns at once, and keeps the link up until `stop`. */
  start(listener: AgentLinkListener): void;
  /** Publishes in order before it first waits. With no messages it is only the round trip. Never throws. */
  send(messages: readonly AgentMessage[]): Promise<SendOutcome>;
  /** Never throws. The answer may be lost. */
  reply(subject: string, body: string): void;
  /** The largest body that the server takes, in bytes. */
  maxBytes(): number;
  /** Leaves new reports to other gateways. Resolves once those on their way here have been handed over. */
  leave(): Promise<void>;
  /** Sends the replies that are left, and closes. */
  stop(): Promise<void>;
}
