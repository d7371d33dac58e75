site_name: fuzzy-teach-jax
site_description: Machine teaching when the student's learning rate is known only to lie in an interval.
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - simulate.md
      - own-parts.md
      - sweeps.md
      - reports.md
      - knowledge.md
      - worst-case.md
      - pools.md
      - classrooms-and-plans.md
      - online.md
  - Reference:
      - api.md # docs/reference.py adds a page for each public module here
      - command.md
      - configs.md
      - data.md
  - Method:
      - method.md
      - benchmarks.md
  - Development:
      - architecture.md
      - contributing.md

theme:
  name: material
  font: false # the site loads nothing from other hosts
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

extra_css: [tables.css]

markdown_extensions:
  - admonition
  - attr_list
  - pymdownx.superfences
  - tables
  - toc: { permalink: true }

hooks: [docs/reference.py]
watch: [src]

plugins:
  - search:
      separator: '[\s\-.,()]+' # so that "Minimax" finds ft.teachers.Minimax
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: google
            # The fields of an Equinox module are its arguments, which the parser cannot know.
            docstring_options: { warn_unknown_params: false, warn_missing_types: false, returns_multiple_items: false, returns_named_value: false }
            docstring_section_style: list
            heading_level: 3
            inherited_members: true
            members_order: source
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_root_toc_entry: false
            show_source: false

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
