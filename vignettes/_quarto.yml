project:
  type: default
format:
  gfm:
    wrap: preserve
    fig-format: png
    fig-dpi: 110
    filters: [github.lua]
execute:
  echo: false
  daemon: false
