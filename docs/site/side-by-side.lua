-- A Python example that is followed at once by one in R is shown beside it.
local function is_code(block, language)
  return block ~= nil and block.t == "CodeBlock" and block.classes:includes(language)
end

local function labelled(block, language)
  return pandoc.Div({ pandoc.Plain(pandoc.Span(language, { class = "language" })), block })
end

-- A printed frame cannot be read once it wraps, so a wide one takes room from R.
local function prints_wide_frame(block)
  for line in block.text:gmatch("[^\n]+") do
    if #line > 58 and line:match("^#>.*%S  +%S") then
      return true
    end
  end
  return false
end

local function without_prompt(line)
  if line == "..." then
    return ""
  elseif line == "<BLANKLINE>" then
    return "#>"
  end
  return line:match("^>>> (.*)") or line:match("^%.%.%. (.*)") or "#> " .. line
end

-- A session loses its prompts, so that it can be copied, and its output becomes comments.
function CodeBlock(block)
  if not block.text:match("^>>> ") then
    return nil
  end
  local lines = {}
  for line in block.text:gmatch("[^\n]+") do
    table.insert(lines, without_prompt(line))
  end
  block.text = table.concat(lines, "\n")
  return block
end

function Blocks(blocks)
  local shown = pandoc.Blocks({})
  local at = 1
  while at <= #blocks do
    if is_code(blocks[at], "python") and is_code(blocks[at + 1], "r") then
      local pair = { labelled(blocks[at], "Python"), labelled(blocks[at + 1], "R") }
      local class = prints_wide_frame(blocks[at]) and "side-by-side wide-frame" or "side-by-side"
      shown:insert(pandoc.Div(pair, { class = class }))
      at = at + 2
    else
      shown:insert(blocks[at])
      at = at + 1
    end
  end
  return shown
end

-- A narrow screen should neither break a figure such as "6-7 ms", nor leave prose one word to a line.
local function marked_by_length(cell)
  local length = utf8.len(pandoc.utils.stringify(cell))
  local class = length <= 12 and "brief" or length > 30 and "prose"
  return class and pandoc.Plain(pandoc.Span(cell.content, { class = class })) or nil
end

-- A wide table scrolls by itself, and leaves the page as wide as the screen.
function Table(element)
  return pandoc.Div(element:walk({ Plain = marked_by_length }), { class = "table-responsive" })
end

-- The table of contents is narrow, so a long name may break between its words.
local function breakable(code)
  if not code.text:match("^[%w_.]+$") then
    return nil
  end
  local html = code.text:gsub("[_.]", "%0<wbr>"):gsub("(%l)(%u)", "%1<wbr>%2")
  return pandoc.RawInline("html", "<code>" .. html .. "</code>")
end

function Header(element)
  return element:walk({ Code = breakable })
end
