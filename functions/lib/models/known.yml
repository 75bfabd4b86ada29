# Context sizes and list prices in US dollars on 2027-01-01, by each model's own provider, with the
# keys of AI_MODELS. How a model behaves follows from its name, in src/family.rs, and needs no row.
#
# The figures are those that LiteLLM 1.115.1 lists. It lacks Claude Sonnet 5.6 and Opus 5.6, whose
# context, input and output are from https://platform.claude.com/docs/en/models. Their cache prices
# are those of 5.5, which agrees with what resellers list.

anthropic:
  claude-haiku-4-5: {context-tokens: 200000, input-per-1m: 1, cached-input-per-1m: 0.1, cache-write-per-1m: 1.25, output-per-1m: 5}
  # A longer prompt costs five times as much.
  claude-haiku-5-5: {context-tokens: 1000000, max-input-tokens: 100000, input-per-1m: 0.1, cached-input-per-1m: 0.01, cache-write-per-1m: 0.125, output-per-1m: 0.5,
    long-prompt: {above-tokens: 100000, input-per-1m: 0.5, cached-input-per-1m: 0.05, cache-write-per-1m: 0.625, output-per-1m: 2.5}}
  claude-sonnet-4-6: {context-tokens: 1000000, input-per-1m: 3, cached-input-per-1m: 0.3, cache-write-per-1m: 3.75, output-per-1m: 15}
  claude-sonnet-5: {context-tokens: 1000000, input-per-1m: 2, cached-input-per-1m: 0.2, cache-write-per-1m: 2.5, output-per-1m: 10}
  claude-sonnet-5-5: {context-tokens: 1000000, input-per-1m: 2, cached-input-per-1m: 0.1, cache-write-per-1m: 2.5, output-per-1m: 10}
  claude-sonnet-5-6: {context-tokens: 1000000, input-per-1m: 2, cached-input-per-1m: 0.1, cache-write-per-1m: 2.5, output-per-1m: 10}
  claude-opus-4-6: {context-tokens: 1000000, input-per-1m: 5, cached-input-per-1m: 0.5, cache-write-per-1m: 6.25, output-per-1m: 25}
  claude-opus-4-7: {context-tokens: 1000000, input-per-1m: 5, cached-input-per-1m: 0.5, cache-write-per-1m: 6.25, output-per-1m: 25}
  claude-opus-4-8: {context-tokens: 1000000, input-per-1m: 5, cached-input-per-1m: 0.5, cache-write-per-1m: 6.25, output-per-1m: 25}
  claude-opus-5: {context-tokens: 1000000, input-per-1m: 5, cached-input-per-1m: 0.5, cache-write-per-1m: 6.25, output-per-1m: 25}
  claude-opus-5-5: {context-tokens: 1000000, input-per-1m: 4, cached-input-per-1m: 0.2, cache-write-per-1m: 5, output-per-1m: 20}
  claude-opus-5-6: {context-tokens: 1000000, input-per-1m: 4, cached-input-per-1m: 0.2, cache-write-per-1m: 5, output-per-1m: 20}
  claude-fable-5: {context-tokens: 1000000, input-per-1m: 10, cached-input-per-1m: 1, cache-write-per-1m: 12.5, output-per-1m: 50}
  claude-fable-5-1: {context-tokens: 1000000, input-per-1m: 10, cached-input-per-1m: 0.25, cache-write-per-1m: 12.5, output-per-1m: 50}
  claude-fable-5-2: {context-tokens: 1000000, input-per-1m: 8, cached-input-per-1m: 0.2, cache-write-per-1m: 10, output-per-1m: 40}
  claude-mythos-5-1: {context-tokens: 1000000, input-per-1m: 10, cached-input-per-1m: 0.25, cache-write-per-1m: 12.5, output-per-1m: 50}
  claude-mythos-5-2: {context-tokens: 1000000, input-per-1m: 8, cached-input-per-1m: 0.2, cache-write-per-1m: 10, output-per-1m: 40}

openai:
  gpt-5.2: {context-tokens: 272000, input-per-1m: 1.75, cached-input-per-1m: 0.175, output-per-1m: 14}
  gpt-5.4: {context-tokens: 1050000, input-per-1m: 2.5, cached-input-per-1m: 0.25, output-per-1m: 15,
    long-prompt: {above-tokens: 272000, input-per-1m: 5, cached-input-per-1m: 0.5, output-per-1m: 22.5}}
  gpt-5.4-mini: {context-tokens: 272000, input-per-1m: 0.75, cached-input-per-1m: 0.075, output-per-1m: 4.5}
  gpt-5.5: {context-tokens: 1050000, input-per-1m: 5, cached-input-per-1m: 0.5, output-per-1m: 30,
    long-prompt: {above-tokens: 272000, input-per-1m: 10, cached-input-per-1m: 1, output-per-1m: 45}}
  gpt-5.6: {context-tokens: 922000, input-per-1m: 5, cached-input-per-1m: 0.5, cache-write-per-1m: 6.25, output-per-1m: 30,
    long-prompt: {above-tokens: 272000, input-per-1m: 10, cached-input-per-1m: 1, cache-write-per-1m: 12.5, output-per-1m: 45}}
  gpt-5.6-sol: {context-tokens: 922000, input-per-1m: 5, cached-input-per-1m: 0.5, cache-write-per-1m: 6.25, output-per-1m: 30,
    long-prompt: {above-tokens: 272000, input-per-1m: 10, cached-input-per-1m: 1, cache-write-per-1m: 12.5, output-per-1m: 45}}
  gpt-5.6-terra: {context-tokens: 922000, input-per-1m: 2, cached-input-per-1m: 0.2, cache-write-per-1m: 2.5, output-per-1m: 12,
    long-prompt: {above-tokens: 272000, input-per-1m: 4, cached-input-per-1m: 0.4, cache-write-per-1m: 5, output-per-1m: 18}}
  gpt-5.6-luna: {context-tokens: 922000, input-per-1m: 0.2, cached-input-per-1m: 0.02, cache-write-per-1m: 0.25, output-per-1m: 1.2,
    long-prompt: {above-tokens: 272000, input-per-1m: 0.4, cached-input-per-1m: 0.04, cache-write-per-1m: 0.5, output-per-1m: 1.8}}
  gpt-6-luna: {context-tokens: 922000, input-per-1m: 0.1, cached-input-per-1m: 0.01, cache-write-per-1m: 0.125, output-per-1m: 0.5,
    long-prompt: {above-tokens: 272000, input-per-1m: 0.2, cached-input-per-1m: 0.02, cache-write-per-1m: 0.25, output-per-1m: 0.75}}
  gpt-6-sol: {context-tokens: 922000, input-per-1m: 2, cached-input-per-1m: 0.2, cache-write-per-1m: 2.5, output-per-1m: 10,
    long-prompt: {above-tokens: 272000, input-per-1m: 4, cached-input-per-1m: 0.4, cache-write-per-1m: 5, output-per-1m: 15}}
  gpt-6-astra: {context-tokens: 922000, input-per-1m: 10, cached-input-per-1m: 1, cache-write-per-1m: 12.5, output-per-1m: 50,
    long-prompt: {above-tokens: 272000, input-per-1m: 20, cached-input-per-1m: 2, cache-write-per-1m: 25, output-per-1m: 75}}
  gpt-6.1-sol: {context-tokens: 922000, input-per-1m: 2, cached-input-per-1m: 0.1, cache-write-per-1m: 2.5, output-per-1m: 10,
    long-prompt: {above-tokens: 272000, input-per-1m: 4, cached-input-per-1m: 0.2, cache-write-per-1m: 5, output-per-1m: 15}}
  gpt-6.1-terra: {context-tokens: 922000, input-per-1m: 1, cached-input-per-1m: 0.05, cache-write-per-1m: 1.25, output-per-1m: 5,
    long-prompt: {above-tokens: 272000, input-per-1m: 2, cached-input-per-1m: 0.1, cache-write-per-1m: 2.5, output-per-1m: 7.5}}
  gpt-6.2-sol: {context-tokens: 922000, input-per-1m: 2, cached-input-per-1m: 0.1, cache-write-per-1m: 2.5, output-per-1m: 10,
    long-prompt: {above-tokens: 272000, input-per-1m: 4, cached-input-per-1m: 0.2, cache-write-per-1m: 5, output-per-1m: 15}}
  gpt-6.2-astra: {context-tokens: 922000, input-per-1m: 8, cached-input-per-1m: 0.4, cache-write-per-1m: 10, output-per-1m: 40,
    long-prompt: {above-tokens: 272000, input-per-1m: 16, cached-input-per-1m: 0.8, cache-write-per-1m: 20, output-per-1m: 60}}
  gpt-6.3-astra: {context-tokens: 922000, input-per-1m: 8, cached-input-per-1m: 0.4, cache-write-per-1m: 10, output-per-1m: 40,
    long-prompt: {above-tokens: 272000, input-per-1m: 16, cached-input-per-1m: 0.8, cache-write-per-1m: 20, output-per-1m: 60}}

gemini:
  gemini-3.1-pro-preview: {context-tokens: 1048576, input-per-1m: 2, cached-input-per-1m: 0.2, output-per-1m: 12,
    long-prompt: {above-tokens: 200000, input-per-1m: 4, cached-input-per-1m: 0.4, output-per-1m: 18}}
  gemini-3.5-flash: {context-tokens: 1048576, input-per-1m: 1.5, cached-input-per-1m: 0.15, output-per-1m: 9}
  gemini-3.5-flash-lite: {context-tokens: 1048576, input-per-1m: 0.3, cached-input-per-1m: 0.03, output-per-1m: 2.5}
  gemini-3.6-flash: {context-tokens: 1048576, input-per-1m: 0.75, cached-input-per-1m: 0.075, output-per-1m: 3.75}
  gemini-3.7-flash: {context-tokens: 1048576, input-per-1m: 0.75, cached-input-per-1m: 0.075, output-per-1m: 3.75}
  gemini-3.8-flash: {context-tokens: 1048576, input-per-1m: 0.75, cached-input-per-1m: 0.075, output-per-1m: 3.75}
  gemini-4-hydrogen: {context-tokens: 1048576, input-per-1m: 1.5, cached-input-per-1m: 0.075, output-per-1m: 7.5}
  gemini-4-neon: {context-tokens: 1048576, input-per-1m: 3, cached-input-per-1m: 0.15, output-per-1m: 15}
  gemini-4-carbon: {context-tokens: 1048576, input-per-1m: 4, cached-input-per-1m: 0.2, output-per-1m: 20}

deepseek:
  deepseek-flash: {context-tokens: 1000000, input-per-1m: 0.3, cached-input-per-1m: 0.006, output-per-1m: 1.2}
  deepseek-v4-pro: {context-tokens: 1000000, input-per-1m: 1.32, cached-input-per-1m: 0.044, output-per-1m: 3.96}
