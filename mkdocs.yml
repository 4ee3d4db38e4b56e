site_name: bandit-envs
site_description: Gymnasium environments for adversarial bandits and bandit convex optimization
strict: true
# With plain file names, the built site opens from a folder, with no server.
use_directory_urls: false
exclude_docs: |
  site/*.py
  __pycache__/
hooks: [docs/site/hooks.py]
extra_css: [site/style.css]
watch: [agents, bandit_envs, examples]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: examples/*

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

markdown_extensions:
  - attr_list
  - pymdownx.arithmatex: { generic: true, inline_syntax: [dollar], block_syntax: [dollar] }
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 2 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., agents]
          options:
            extensions: ["docs/site/hooks.py:Examples"]
            docstring_section_style: list
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Overview: index.md
      - tutorial.md
      - glossary.md
  - Games:
      - environments.md
      - stochastic.md
      - delays.md
      - convex.md
      - linear.md
      - contexts.md
      - repeated-games.md
      - tables.md
  - Agents:
      - agents.md
      - learned.md
      - convex-agents.md
      - noisy-costs.md
      - training.md
      - rl-libraries.md
      - extending.md
      - in-context.md
  - Experiments:
      - regrets.md
      - figures.md
      - Loss and regret: loss-and-regret.md
      - attacks.md
      - studies.md
      - claims.md
      - The worst case: worst-case.md
  - Reference:
      - reference/ids.md
      - reference/bandit_envs.md
      - reference/bandit_envs.wrappers.md
      - reference/bandit_envs.convex.md
      - reference/bandit_envs.tables.md
      - reference/bandit_agents.md
      - reference/bandit_agents.theory.md
      - reference/bandit_agents.sb3.md
  - The project:
      - speed.md
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
