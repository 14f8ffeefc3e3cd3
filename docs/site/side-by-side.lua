-- A Python example that is followed at once by one in R is shown beside it.
local function is_code(block, language)
  return block ~= nil and block.t == "CodeBlock" and block.classes:includes(language)
end

local function labelled(block, language)
  return pandoc.Div({ pandoc.Plain(pandoc.Span(language, { class = "language" })), block })
end

-- A session loses its prompts, so that it can be copied, and its output becomes comments.
function CodeBlock(block)
  if not block.text:match("^>>> ") then
    return nil
  end
  local lines = {}
  for line in block.text:gmatch("[^\n]+") do
    table.insert(lines, line:match("^>>> (.*)") or line:match("^%.%.%. (.*)") or "#> " .. line)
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
      shown:insert(pandoc.Div(pair, { class = "side-by-side" }))
      at = at + 2
    else
      shown:insert(blocks[at])
      at = at + 1
    end
  end
  return shown
end

-- A wide table scrolls by itself, and leaves the page as wide as the screen.
function Table(element)
  return pandoc.Div(element, { class = "table-responsive" })
end
