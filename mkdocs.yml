site_name: fastimb
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - choosing-a-method.md
  - compatibility.md
  - data-frames.md
  - pipelines.md
  - comparing.md
  - large-files.md
  - clusters.md
  - pytorch.md
  - speed.md
  - writing-a-sampler.md
  - api.md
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
            docstring_options:
              warn_unknown_params: false  # it misses an inherited __init__; the tests check these
            force_inspection: true  # shared entries are filled in on import
            filters: ["!^_"]
            heading_level: 2
            show_root_heading: true
            show_source: false
            show_bases: false
