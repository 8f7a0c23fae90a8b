// The queue arguments that forms offer.

/** With an example of each. A policy takes the same names without `x-`. */
export const QUEUE_RULES = {
  "message-ttl": 60_000,
  expires: 1_800_000,
  "max-length": 10_000,
  "max-length-bytes": 100_000_000,
  overflow: "reject-publish",
  "dead-letter-exchange": "",
  "dead-letter-routing-key": "",
};
