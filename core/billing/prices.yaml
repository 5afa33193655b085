# DeepSeek's list prices per million tokens, as published on 2027-01-02.
# A user's price file has the same form: see docs/costs.md.

peak: # in Beijing time; each window ends just before its last hour
  hours: [9-12, 14-18]
  weekendsOffFrom: 2026-08-22T16:00:00Z

# Public holidays have no peak hours. Those of 2027 are from community lists.
holidays:
  2026: [09-25..09-27, 10-01..10-07]
  2027: [01-01..01-03, 02-05..02-13, 04-03..04-05, 05-01..05-05, 06-09, 09-15, 10-01..10-07]

# Off-peak prices. The two currencies are separate lists, not conversions.
models:
  deepseek-flash:
    - from: 2026-09-10T04:00:00Z
      CNY: {hit: 0.02, miss: 1, output: 4}
      USD: {hit: 0.003, miss: 0.15, output: 0.60}
      peakFactor: 2
  deepseek-v4-pro:
    - CNY: {hit: 0.025, miss: 3, output: 6}
      USD: {hit: 0.003625, miss: 0.435, output: 0.87}
    - from: 2026-08-16T16:00:00Z
      CNY: {hit: 0.15, miss: 4.5, output: 13.5}
      USD: {hit: 0.022, miss: 0.66, output: 1.98}
      peakFactor: 2
  deepseek-v4-flash:
    - CNY: {hit: 0.02, miss: 1, output: 2}
      USD: {hit: 0.0028, miss: 0.14, output: 0.28}
    - from: 2026-08-16T16:00:00Z
      CNY: {hit: 0.05, miss: 1.5, output: 4.5}
      USD: {hit: 0.007, miss: 0.22, output: 0.66}
      peakFactor: 2
    - from: 2026-09-10T04:00:00Z
      sameAs: deepseek-flash
  deepseek-v4-flash-vision-exp:
    - from: 2026-09-10T04:00:00Z
      sameAs: deepseek-flash
