project:
  type: website
website:
  title: confsets
  favicon: favicon.svg
  search: true
  page-navigation: true
  bread-crumbs: false
  sidebar:
    style: docked
    collapse-level: 2
    contents:
      - text: Start here
        href: index.md
      - docs/gallery.md
      - section: Guides
        contents:
          - docs/sets.md
          - docs/regression.md
          - docs/centiles.md
          - docs/forecasts.md
          - docs/streams.md
          - docs/decisions.md
          - docs/anomalies.md
          - docs/maps.md
          - docs/series.md
          - docs/applications.md
          - docs/tables.md
          - docs/diagnostics.md
          - docs/papers.md
      - section: Working with it
        contents:
          - docs/guarantees.md
          - docs/scores-for-labels.md
          - docs/r.md
          - docs/scikit-learn.md
          - docs/saving.md
          - docs/reference.md
          - section: Methods
            href: docs/methods.md
            contents: docs/methods/*.md
      - section: Evidence
        contents:
          - docs/studies.md
          - docs/benchmarks.md
          - section: Reports
            contents:
              - auto: vignettes/?-*.md
              - auto: vignettes/??-*.md
      - CHANGELOG.md
      - docs/contributing.md
format:
  html:
    # The pages are written to read well in the repository too.
    from: markdown+gfm_auto_identifiers-citations-smart
    theme: [default, site.scss]
    # Browsers draw MathML themselves, so the site needs no network.
    html-math-method: mathml
    toc: true
    toc-depth: 3
    tbl-colwidths: false
    grid:
      body-width: 1100px
      sidebar-width: 250px
      margin-width: 190px
    filters: [side-by-side.lua]
