site_name: fastimb
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - Start:
      - guide.md
      - tutorial.md
      - compatibility.md
      - benchmark.md
  - Train a model:
      - pipelines.md
      - tables.md
      - recipes.md
      - large-data.md
      - other-targets.md
      - pytorch.md
  - Judge the result:
      - comparing.md
      - study.md
  - Run at scale:
      - batch-jobs.md
      - tables-in-and-out.md
      - clusters.md
      - spark.md
      - gpu.md
  - Look up:
      - performance.md
      - api.md
  - Extend:
      - functions.md
      - writing-a-sampler.md
      - architecture.md
      - contributing.md
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            force_inspection: true  # shared entries are filled in on import
            filters: ["!^_"]
            heading_level: 2
            show_root_heading: true
            show_source: false
            show_bases: false
