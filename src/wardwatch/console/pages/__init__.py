"""The console's pages, one module each."""

from fastapi import APIRouter

router = APIRouter(include_in_schema=False)
