"""Template filters for numbers and times."""

from django import template

from traces.display import figures

register = template.Library()

register.filter(figures.number)
register.filter(figures.compact)
register.filter(figures.duration)
register.filter(figures.cost)
register.filter(figures.percent)
register.filter(figures.moment)
